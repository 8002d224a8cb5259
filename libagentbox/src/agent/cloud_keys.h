#pragma once

#include "agentbox/manifest.h"
#include "session/policy.h"

namespace agentbox {

// For a provider that was given no key: puts into `route` the credentials of its cloud, where that
// cloud's own tools look for them, or else its key_command. `policy` is told to hide them. Returns
// where they came from, or nothing if there are none. FailedPrecondition if they give no key.
absl::StatusOr<std::string> FindCloudKey(const State& state, const Provider& provider,
                                         BrokerRoute& route, Policy& policy);

}  // namespace agentbox
