#pragma once

#include "agent/model_access.h"
#include "agent/tool_wiring.h"
#include "agentbox/run_options.h"
#include "session/policy.h"

namespace agentbox {

absl::StatusOr<AgentSpec> FindAgent(const Manifest& manifest, const std::string& name);
// FailedPrecondition, with how to install it, if `program` is not in `root`, or else in PATH.
absl::Status CheckInstalled(const std::string& program, const AgentSpec& spec,
                            const std::optional<Root>& root = {});

// How to start an agent, and what it gets that the checks do not.
struct AgentLaunch {
  // Changes `policy` as ModelAccess::Plan does. `prompt` is what the agent is told.
  // FailedPrecondition if the program or the key is missing.
  static absl::StatusOr<AgentLaunch> Plan(const Project& project, const State& state,
                                          const RunOptions& options, const std::string& prompt,
                                          Policy& policy);

  void AddTo(BoxSpec& box) const;

  std::string name;
  AgentSpec spec;
  ModelAccess access;
  ToolWiring wiring;
  std::string model;
  std::optional<Root> root;
  Strings argv;
  std::string input;
  Strings programs;
  std::map<std::string, std::string> env;
  Strings version_argv;  // Empty if it cannot be asked.
  std::optional<TerminalSize> terminal;
  int input_fd = -1;
};

}  // namespace agentbox
