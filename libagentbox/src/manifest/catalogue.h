#pragma once

// What the manifest's switches bring. data/capabilities.toml explains each entry's members.

#include "agentbox/manifest.h"
#include "base/json.h"

namespace agentbox {

// An entry, with its name as "name". Null if no capability has that switch.
const Json* CapabilityWith(std::string_view switch_name);
Strings AllSwitches();

// Those that are on, with what the manifest's own settings change in them.
std::vector<Json> CapabilitiesOf(const Manifest& manifest);

// What is wrong with the switches, taken together.
std::vector<ManifestFinding> CheckCapabilities(const Manifest& manifest);

}  // namespace agentbox
