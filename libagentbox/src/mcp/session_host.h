#pragma once

#include "tools/tools.h"

namespace agentbox {

// Serves `setting.session` with tools under its agent's key, on a socket that only its boxes are
// shown, and asks a person about hosts if the manifest says so.
std::unique_ptr<ToolHost> HostTools(Tools::Setting setting);

}  // namespace agentbox
