#pragma once

#include "api/app.h"

namespace agentbox {

inline constexpr std::string_view kMcpPath = "/mcp";

// MCP's Streamable HTTP, without sessions, for a POST by the owner.
Reply ServeMcpRequest(Call& call);

}  // namespace agentbox
