#pragma once

#include <mutex>

#include <absl/time/clock.h>

#include "model/message.h"
#include "model/reply_events.h"

namespace agentbox {

// One call to a model as it passes the broker, for whoever records it. Each piece of the reply is
// here before the client has it. Safe on any thread.
class TappedCall {
 public:
  struct Heard {
    unsigned status = 0;  // 0 if no reply began.
    std::string body = {};
    absl::Time last = absl::Now();
    std::optional<uint64_t> plays = {};  // The recorded call that answered it.
  };

  void Hear(unsigned status, std::string_view piece) {
    const std::lock_guard lock(mutex_);
    heard_.status = status;
    heard_.last = absl::Now();
    if (heard_.body.size() < kMaxReplyBytes) heard_.body += piece;
  }
  void NotePlayed(uint64_t call) {
    const std::lock_guard lock(mutex_);
    heard_.plays = call;
  }
  Heard SoFar() const {
    const std::lock_guard lock(mutex_);
    return heard_;
  }

 private:
  mutable std::mutex mutex_;
  Heard heard_;
};

struct CallOpening {
  std::string path;
  std::string body;
  std::string host;
  bool metered = false;       // Otherwise the server need not be a model's.
  std::string subagent = {};  // The agent's own name for the subagent that calls, if it gives one.
  std::shared_ptr<TappedCall> call = std::make_shared<TappedCall>();
};

// Each member is optional. They are called on the threads that serve requests, possibly at once.
struct CallTap {
  // Before a call is sent on. An error refuses it.
  std::function<absl::Status(CallOpening)> begin = {};
  std::function<void(const TappedCall&)> end = {};
  // Answers every request in the server's place.
  std::function<WireReply(std::string_view path, std::string_view body)> answer = {};
};

}  // namespace agentbox
