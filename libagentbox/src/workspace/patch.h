#pragma once

#include "agentbox/redactor.h"
#include "agentbox/result.h"
#include "workspace/git.h"

namespace agentbox {

// The files that differ between a commit and a tree, and the secrets in that difference.
absl::StatusOr<PatchSummary> DescribeChanges(const Git& git, const std::string& base,
                                             const std::string& tree, const Redactor& redactor);

// That difference as a patch.
absl::Status WritePatch(const Git& git, const std::string& base, const std::string& tree,
                        const ByteSink& sink);

// Writes it to `file`, with mode 0600, and describes it.
absl::StatusOr<PatchSummary> TakePatch(const Git& git, const std::string& base,
                                       const std::string& tree, const Redactor& redactor,
                                       const fs::path& file);

// DataLoss unless `file` is the patch that `summary` describes.
absl::Status CheckPatch(const fs::path& file, const PatchSummary& summary);

// Fills `git`'s index with `base` and the patch, and returns that tree. DataLoss if it does not
// fit.
absl::StatusOr<std::string> ApplyToIndex(const Git& git, const std::string& base,
                                         const fs::path& patch);

}  // namespace agentbox
