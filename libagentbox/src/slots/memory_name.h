#pragma once

#include <string>
#include <string_view>

namespace agentbox {

// urn:agentbox:memory:SPACE.KEY. Where that would lose part of the key, a digest of it follows, so
// that no two memories share a name.
std::string MemoryUrn(std::string_view space, std::string_view key);

}  // namespace agentbox
