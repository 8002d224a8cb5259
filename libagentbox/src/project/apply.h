#pragma once

// Bringing a run's work into the user's repository, or into a new one.

#include "project/project_store.h"

namespace agentbox {

// As Runs::Apply, or with `markers` as Runs::ApplyWithMarkers.
absl::StatusOr<std::vector<std::string>> MergeRun(const ProjectStore& store, std::string_view name,
                                                  bool allow_secrets, bool markers);
// As Runs::Commit and Runs::Checkout.
absl::StatusOr<std::string> CommitRun(const ProjectStore& store, std::string_view run,
                                      const std::string& branch, bool allow_secrets);
absl::StatusOr<std::vector<std::string>> CheckOutRun(const ProjectStore& store,
                                                     std::string_view run,
                                                     const fs::path& directory);

}  // namespace agentbox
