#pragma once

#include "agent/luggage.h"
#include "session/policy.h"

namespace agentbox {

// Copies of the user's own instructions, settings, commands, skills, hooks, plugins and MCP servers
// for an agent. What cannot come is listed, and never stops a run.
struct OwnSettings {
  // `box` is the agent's so far. Its variables and files come before the user's. `policy` is told
  // of the servers' tokens.
  static absl::StatusOr<OwnSettings> Gather(const Project& project, const State& state,
                                            const AgentSpec& spec, const BoxSpec& box,
                                            Policy& policy);

  // No box may be running on `home`.
  absl::Status WriteTo(const fs::path& home) const;

  std::optional<BroughtSettings> summary = {};  // Empty if there are none.
  PackedFiles files = {};
  Strings args = {};  // For the agent's own command.
  Strings programs = {};
  std::vector<BrokerRoute> routes = {};
};

}  // namespace agentbox
