#pragma once

// Guessing which name was meant. Case, dashes and underscores do not count, and a slip is one
// letter that is added, dropped, changed or swapped with the next.

#include "base/common.h"

namespace agentbox {

// The first of the names with the fewest slips from `word`; empty if there are no names.
std::string Nearest(std::string_view word, const std::vector<std::string>& names);

// Whether `written` is at most one slip from `meant`. A digit is never a slip: "openai2" is meant.
bool IsSlipFor(std::string_view written, std::string_view meant);

}  // namespace agentbox
