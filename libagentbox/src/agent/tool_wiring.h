#pragma once

#include <map>
#include <string>
#include <vector>

#include "agentbox/manifest.h"
#include "agentbox/state.h"
#include "base/json.h"

namespace agentbox {

// How an agent is told of its MCP servers and its skills.
struct ToolWiring {
  static absl::StatusOr<ToolWiring> Plan(const Manifest& manifest, const State& state,
                                         const std::vector<Json>& capabilities,
                                         const AgentSpec& spec);

  std::vector<std::string> args;
  std::map<std::string, std::string> files;  // In HOME.
  std::vector<std::string> programs;
  std::vector<std::string> read_only;
};

}  // namespace agentbox
