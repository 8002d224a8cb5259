#pragma once

#include <thread>

#include "agent/transcript.h"
#include "agentbox/acp.h"

namespace agentbox {

// One of the protocol's sessions: a line of runs, which has its id as its name.
class AcpConversation {
 public:
  // Sends the editor one `update`. It is called on any thread.
  using Send = std::function<void(const Json& update)>;

  // `servers` are the editor's MCP servers.
  AcpConversation(Runtime runtime, RunOptions options, const Json& servers, Send send);
  ~AcpConversation() { Cancel(); }

  // Tells the editor of the commands that a person can type.
  void OfferCommands() const;
  // Tells it what was said so far. NotFound if there is no such line.
  absl::Status Recall() const;
  // Starts a turn, which calls `done` with its stop reason. FailedPrecondition during another.
  absl::Status Prompt(const Json& blocks, std::function<void(absl::StatusOr<std::string>)> done);
  void Cancel();

 private:
  std::string TextOf(const Json& blocks) const;
  absl::StatusOr<std::string> Turn(const std::string& text);
  absl::Status Command(std::string_view text) const;
  void OnClaim(const Claim& claim);
  void Say(const char* kind, const std::string& text) const;

  Runtime runtime_;
  RunOptions options_;
  Send send_;
  Strings notes_;  // For the first turn.
  std::mutex calls_mutex_;
  uint64_t calls_ = 0;
  Strings open_calls_;
  std::mutex mutex_;
  bool busy_ = false;
  bool cancelled_ = false;
  const Run* run_ = nullptr;
  std::jthread thread_;
};

}  // namespace agentbox
