#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agentbox/manifest.h"
#include "base/files.h"

namespace agentbox {

struct LayerReport {
  std::vector<ManifestFinding> findings;
  std::vector<std::string> grants;  // Sorted. What would need trust if a project had written it.
};

// Lays one file's text over `manifest`. `file` may be empty for text that has none.
LayerReport ApplyLayer(std::string_view text, const fs::path& file, Manifest& manifest);

// OK unless one of `findings` is an error.
absl::Status ErrorsIn(const std::vector<ManifestFinding>& findings);

}  // namespace agentbox
