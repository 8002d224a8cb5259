#pragma once

// Reading the settings that the user has for other tools.

#include "base/json.h"

namespace agentbox {

// One of the user's files; empty if it is missing. "~" is the home directory.
std::string UsersText(std::string_view path);
Json UsersToml(std::string_view path);
// The path of `name` in XDG_CONFIG_HOME.
std::string UsersSettings(std::string_view name);
// The first of these variables that is set, or else `otherwise`.
std::string EnvOr(std::initializer_list<const char*> names, std::string_view otherwise = {});
// The "key = value" lines of such a file, whatever their sections. Lines that go on a value are
// joined to it.
std::map<std::string, std::string> KeysIn(std::string_view text);
// Replaces each "${" + `prefix` + "NAME}" with that variable.
std::string WithVariables(std::string_view text, std::string_view prefix = {});

}  // namespace agentbox
