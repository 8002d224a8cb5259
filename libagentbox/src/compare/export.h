#pragma once

// A run in other forms than a receipt.

#include "agentbox/review.h"
#include "project/project_store.h"

namespace agentbox {

// A file of data/console, of which a run's page is made too. Empty if there is none.
std::string_view ConsoleFile(std::string_view name);

// As Runs::GetReview.
absl::StatusOr<Review> ReviewOf(const ProjectStore& store, RunResult run);

// As Runs::ExportPage. `verdict` is that of the run's stream.
absl::StatusOr<std::string> PageOf(const ProjectStore& store, Review review,
                                   const Verification& verdict, bool allow_secrets);

// As Runs::Promote, in the project at `root`.
absl::StatusOr<fs::path> PromoteRun(const RunStore& runs, const RunResult& result,
                                    const Verification& verdict, const std::string& name,
                                    const fs::path& root, const fs::path& directory);

// As Runs::ExportTrajectory.
absl::StatusOr<std::string> TrajectoryOf(const RunStore& runs, std::string_view run);

}  // namespace agentbox
