#pragma once

#include "agentbox/result.h"

namespace agentbox {

// Set-up is not counted.
size_t CountChecks(const RunResult& run, bool only_passed);

}  // namespace agentbox
