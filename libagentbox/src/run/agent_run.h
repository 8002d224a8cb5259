#pragma once

#include "run/agent.h"
#include "run/session_impl.h"

namespace agentbox {

// Runs the agent in the session's workspace, and records what it says.
absl::StatusOr<CommandResult> RunAgent(Session::Impl& session, const AgentLaunch& launch);

}  // namespace agentbox
