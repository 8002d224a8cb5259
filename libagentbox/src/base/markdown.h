#pragma once

// Someone else's text in a pull request. In code, nothing mentions a person, closes an issue, loads
// a picture or is a command to the forge. Both cut a long text short.

#include "base/common.h"

namespace agentbox {

std::string CodeBlock(std::string_view whole);
std::string CodeSpan(std::string_view whole, size_t max_bytes = 200);

}  // namespace agentbox
