#pragma once

#include "api/app.h"

namespace agentbox {

// Answers a request for `path` of the pods slot, in Solid's protocol.
Reply ServePod(Call& call, const std::string& path);

}  // namespace agentbox
