#pragma once

// A project's configuration, for use where its files are not.

#include <string>
#include <vector>

#include "agentbox/manifest.h"

namespace agentbox {

// The user's file and then the project's, each as TOML with one full key a line and with absolute
// paths. Keys that start with one of `without` are left out. Refused if what is left holds a
// secret. The second also has the ids of the project's scopes, and any provider's URL that
// `project` has from a variable.
absl::StatusOr<std::vector<std::string>> PortableLayers(const Project& project,
                                                        const std::vector<std::string>& without);

}  // namespace agentbox
