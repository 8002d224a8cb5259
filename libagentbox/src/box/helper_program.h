#pragma once

#include <string_view>

#include "base/files.h"

namespace agentbox {

// The abx-box program that lies beside this library or in the libexec of its prefix; empty if there
// is none, as in a host that links the library statically.
fs::path InstalledHelper();

// The same program's bytes, for that case. Only an installed file can have an AppArmor profile.
std::string_view EmbeddedHelper();

}  // namespace agentbox
