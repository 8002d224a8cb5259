#pragma once

#include <string_view>

#include "agentbox/export.h"

namespace agentbox {

// The release of the linked library, as "MAJOR.MINOR.PATCH". The text lives as long as the program.
AGENTBOX_EXPORT std::string_view Version();

}  // namespace agentbox
