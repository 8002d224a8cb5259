#pragma once

#include <list>
#include <mutex>

#include "project/stored_steps.h"

namespace agentbox {

// A run's replies, to be given again in place of its model. Safe on any thread.
class Recording {
 public:
  // With `one_turn`, the answers with which the agent handed over to a person are passed over, but
  // for the last. FailedPrecondition if there are no replies.
  static absl::StatusOr<std::shared_ptr<Recording>> Of(const StoredSteps& stored, Redactor redactor,
                                                       bool one_turn);

  // Each reply is given once, to the request that is most like its own.
  WireReply Answer(std::string_view path, std::string_view body);

  // That of the first step.
  const ModelCalled& first_call() const { return first_call_; }
  // How many requests found no reply left.
  uint64_t unanswered() const;

 private:
  struct Entry {
    uint64_t call = 0;
    bool is_step = false;
    bool compacts = false;
    bool offers_tools = false;
    std::optional<Hash> after = {};  // The identity of the reply that its request went on from.
    std::string asked = {};          // The last text of its request.
    ModelReply reply = {};
  };

  Redactor redactor_;
  ModelCalled first_call_;
  mutable std::mutex mutex_;
  std::list<Entry> unused_;
  uint64_t unanswered_ = 0;
};

}  // namespace agentbox
