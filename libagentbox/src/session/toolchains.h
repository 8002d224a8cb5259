#pragma once

#include <string>
#include <vector>

#include "agentbox/box.h"
#include "agentbox/manifest.h"

namespace agentbox {

// Gives the box the manifest's programs, and what their version managers need.
void AddToolchains(const Project& project, BoxSpec& box, std::vector<std::string>& warnings);

}  // namespace agentbox
