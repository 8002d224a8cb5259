#pragma once

#include "agent/launch.h"
#include "agent/transcript.h"
#include "session/step_recorder.h"

namespace agentbox {

// Runs an agent in a session's workspace, and records what it says.
class AgentDriver {
 public:
  AgentDriver(RecordedSession& session, StepRecorder& steps, const AgentLaunch& launch)
      : session_(session), steps_(steps), launch_(launch) {}

  absl::StatusOr<CommandResult> Run() const;

 private:
  absl::Status FurnishHome(const BoxSpec& box) const;
  std::string AskVersion(const BoxSpec& box) const;
  absl::Status Announce(const std::string& version) const;
  absl::Status BeginSteps(bool has_events, BoxRequest& request) const;
  absl::Status AddToStep(const Claim& claim) const;
  absl::Status RecordClaim(const Claim& claim) const;

  RecordedSession& session_;
  StepRecorder& steps_;
  const AgentLaunch& launch_;
};

}  // namespace agentbox
