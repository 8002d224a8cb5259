#pragma once

#include <string>
#include <vector>

#include "agentbox/runs.h"
#include "run/policy.h"

namespace agentbox {

// How to start an agent, and what it gets that the checks do not.
struct AgentLaunch {
  // Also has `policy` hide the agent's key. FailedPrecondition if the program or the key is
  // missing.
  static absl::StatusOr<AgentLaunch> Plan(const Runs::Context& context, const RunOptions& options,
                                          Policy& policy);

  void AddTo(BoxSpec& box) const;

  AgentSpec spec;
  std::vector<std::string> argv;
  std::vector<std::string> programs;
  std::map<std::string, std::string> env;
  std::vector<std::string> version_argv;  // Empty if it cannot be asked.
};

// Replaces {task}, {model} and {workspace} with references to variables, so that the shell never
// reads their text as code.
absl::StatusOr<std::string> ReferToVariables(std::string_view shell_command);

}  // namespace agentbox
