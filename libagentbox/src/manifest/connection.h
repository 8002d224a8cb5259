#pragma once

// PostgreSQL connection strings, as URLs or as key=value pairs.

#include "base/common.h"

namespace agentbox {

// The parts of `connection` that are passwords.
std::vector<std::string_view> PasswordsIn(std::string_view connection);
// For showing the user where it leads.
std::string WithoutPassword(std::string_view connection);

}  // namespace agentbox
