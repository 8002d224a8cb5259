#pragma once

#include "agentbox/redactor.h"
#include "agentbox/result.h"
#include "workspace/modules.h"

namespace agentbox {

// The files that differ between a commit and a tree, and the secrets in that difference.
absl::StatusOr<PatchSummary> DescribeChanges(const Git& git, const std::string& base,
                                             const std::string& tree, const Redactor& redactor);

// That difference as a patch.
absl::Status WritePatch(const Git& git, const std::string& base, const std::string& tree,
                        const ByteSink& sink);

// Writes the difference between two flat trees to `file`, with mode 0600, and describes it.
absl::StatusOr<PatchSummary> TakePatch(const Modules& modules, const std::string& base,
                                       const std::string& tree, const Redactor& redactor,
                                       const fs::path& file);

// DataLoss unless `file` is the patch that `summary` describes.
absl::Status CheckPatch(const fs::path& file, const PatchSummary& summary);

// The flat tree that `base` has with the patch. DataLoss if it does not fit, or if `recorded` is
// given and is not what a PatchSummary would name.
absl::StatusOr<std::string> PatchedTree(const Modules& modules, const std::string& base,
                                        const fs::path& patch, const std::string& recorded);

}  // namespace agentbox
