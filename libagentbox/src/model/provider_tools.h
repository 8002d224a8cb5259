#pragma once

// A provider can search, fetch and call MCP servers for the model, from its own machines. That
// would be a way round the gate, so the broker applies the gate's rules to the request.

#include "agentbox/egress.h"
#include "base/json.h"

namespace agentbox {

struct ProviderToolRules {
  Strings granted;  // As EgressPolicy::provider_tools.
  // Decides about a host that the provider would contact, and records that.
  std::function<bool(const std::string& host, uint16_t port)> admits;
  std::function<void(const ProviderToolUse&)> report;
};

// Takes the tools that `rules` do not allow out of `body`, and leaves the rest as it was written.
// InvalidArgument if it makes no sense without what is not allowed, or cannot be read and could ask
// for such a tool. It is `plain` unless its headers name an encoding.
absl::Status ScreenProviderTools(std::string& body, const ProviderToolRules& rules,
                                 bool plain = true);

}  // namespace agentbox
