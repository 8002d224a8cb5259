#pragma once

#include "agentbox/manifest.h"
#include "base/files.h"
#include "base/json.h"

namespace agentbox {

struct Setting {
  std::string key;  // Dotted, as TOML takes it.
  Json value;
  bool is_connection = false;
  uint32_t line = 0;
};

struct LayerReport {
  std::vector<ManifestFinding> findings;
  Strings grants;                 // Sorted. What would need trust if a project had written it.
  std::vector<Setting> settings;  // Of a file: all that has an effect.
};

// Lays one file's text over `manifest`. `file` may be empty for text that has none.
LayerReport ApplyLayer(std::string_view text, const fs::path& file, Manifest& manifest);

// Bounds the project's manifest by the machine's policy, and adds what comes of that to its
// findings.
void ApplyMachinePolicy(Project& project);

// Whether the project's file could have arrived with a clone.
bool CameWithProject(const Project& project);

// OK unless one of `findings` is an error.
absl::Status ErrorsIn(const std::vector<ManifestFinding>& findings);

// A project's configuration, for use where its files are not: the user's file and then the
// project's, each as TOML with one full key a line and with absolute paths. Keys that start with
// one of `without` are left out. Refused if what is left holds a secret. The second also has the
// ids of the project's scopes, and any provider's URL that `project` has from a variable.
absl::StatusOr<Strings> PortableLayers(const Project& project, const Strings& without);

}  // namespace agentbox
