#pragma once

// Telling a slip of the hand from a name that was meant.

#include <string_view>

namespace agentbox {

// Whether `written` is `meant` but for case, dashes and underscores, or for one letter that is
// added, dropped, changed or swapped with the next. A digit is never a slip: "openai2" is meant.
bool IsSlipFor(std::string_view written, std::string_view meant);

}  // namespace agentbox
