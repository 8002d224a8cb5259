#pragma once

// What the manifest's switches bring. data/capabilities.toml explains each entry's members.

#include <string>
#include <string_view>
#include <vector>

#include "agentbox/manifest.h"
#include "base/json.h"

namespace agentbox {

// An entry, with its name as "name". Null if no capability has that switch.
const Json* CapabilityWith(std::string_view switch_name);
std::vector<std::string> AllSwitches();

// Those that are on, with what the manifest's own settings change in them.
std::vector<Json> CapabilitiesOf(const Manifest& manifest);

// What is wrong with the switches, taken together.
std::vector<ManifestFinding> CheckCapabilities(const Manifest& manifest);

}  // namespace agentbox
