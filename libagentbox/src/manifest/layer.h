#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agentbox/manifest.h"
#include "base/files.h"
#include "base/json.h"

namespace agentbox {

struct Setting {
  std::string key;  // Dotted, as TOML takes it.
  Json value;
  bool is_connection = false;
};

struct LayerReport {
  std::vector<ManifestFinding> findings;
  std::vector<std::string> grants;  // Sorted. What would need trust if a project had written it.
  std::vector<Setting> settings;    // Of a file: all that has an effect.
};

// Lays one file's text over `manifest`. `file` may be empty for text that has none.
LayerReport ApplyLayer(std::string_view text, const fs::path& file, Manifest& manifest);

// Whether the project's file could have arrived with a clone.
bool CameWithProject(const Project& project);

// OK unless one of `findings` is an error.
absl::Status ErrorsIn(const std::vector<ManifestFinding>& findings);

}  // namespace agentbox
