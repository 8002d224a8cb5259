#pragma once

// Agents' settings files as JSON values, whichever of JSON, TOML and YAML their name says.

#include "base/files.h"
#include "base/json.h"

namespace agentbox {

// An object. The error says what is wrong, and where.
absl::StatusOr<Json> ParseSettingsFile(const fs::path& name, std::string_view text);
std::string SettingsFileText(const fs::path& name, const Json& settings);

// `under` with the members of `over`, at any depth.
Json MergeSettings(Json under, const Json& over);
// Removes the member at a dotted path. Returns whether there was one.
bool EraseSetting(Json& settings, std::string_view path);

}  // namespace agentbox
