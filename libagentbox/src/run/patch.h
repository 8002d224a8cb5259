#pragma once

#include "agentbox/redactor.h"
#include "agentbox/result.h"
#include "run/git.h"

namespace agentbox {

// The files that differ between a commit and a tree, and the secrets in that difference.
absl::StatusOr<PatchSummary> DescribeChanges(const Git& git, const std::string& base,
                                             const std::string& tree, const Redactor& redactor);

// Writes the difference between a commit and a tree to `file`, with mode 0600, and describes it.
absl::StatusOr<PatchSummary> TakePatch(const Git& git, const std::string& base,
                                       const std::string& tree, const Redactor& redactor,
                                       const fs::path& file);

// DataLoss unless `file` is the patch that `summary` describes.
absl::Status CheckPatch(const fs::path& file, const PatchSummary& summary);

// Changes the checkout's files, all or none. Aborted if the patch does not fit them.
absl::Status ApplyPatch(const fs::path& root, const fs::path& file, const PatchSummary& summary);

}  // namespace agentbox
