#pragma once

#include "agent/login.h"
#include "session/policy.h"

namespace agentbox {

// How an agent reaches its model: through the broker, with a key of its own, or with a login.
struct ModelAccess {
  // Takes the key out of what `policy` gives every box, and has it hidden. FailedPrecondition if
  // there is none, or if there is a budget and tokens could not be counted.
  static absl::StatusOr<ModelAccess> Plan(const State& state, const Manifest& manifest,
                                          const RunOptions& options, const AgentSpec& spec,
                                          Policy& policy);
  // A route that needs no key, since no call leaves by it.
  static absl::StatusOr<ModelAccess> ForPlayback(const std::string& api, const std::string& model,
                                                 const AgentSpec& spec, Policy& policy);

  std::string base_url;  // As the box sees it; empty if the agent is not told.
  std::string default_model;
  std::string api;                            // Empty if the agent lists none.
  std::map<std::string, std::string> values;  // The provider's, by their placeholders.
  std::map<std::string, std::string> env;
  Strings hosts;
  std::optional<BrokerRoute> route;
  std::optional<LoginStore> login;
};

}  // namespace agentbox
