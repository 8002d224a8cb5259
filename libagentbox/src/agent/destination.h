#pragma once

#include <string>
#include <vector>

#include "agentbox/box.h"
#include "agentbox/manifest.h"
#include "agentbox/runs.h"
#include "agentbox/state.h"

namespace agentbox {

// Where one agent's calls go.
struct Destination {
  // The URL is the first of: one that is granted to `box`, the agent's base_url, one in the host's
  // variables, and the provider's. One that cannot be used is an error, and never passed over.
  static absl::StatusOr<Destination> Find(const State& state, const Manifest& manifest,
                                          const RunOptions& options, const AgentSpec& spec,
                                          const BoxSpec& box);

  Provider provider;                   // With that URL.
  std::vector<std::string> key_names;  // Strongest first.
  std::vector<std::string> url_names;  // The variables in which a box could be told the URL.
  bool is_usual = true;                // Nothing has moved it from where a login leads.
};

}  // namespace agentbox
