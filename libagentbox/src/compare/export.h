#pragma once

// A run in other forms than a receipt.

#include "project/run_store.h"

namespace agentbox {

// A file of data/console, whose style sheet a run's page shares. Empty if there is none.
std::string_view ConsoleFile(std::string_view name);

// As Runs::ExportPage. `verdict` is that of the run's stream.
absl::StatusOr<std::string> PageOf(const RunStore& runs, const RunResult& result,
                                   const Verification& verdict, const RedactorOptions& redaction,
                                   bool allow_secrets);

// As Runs::Promote, in the project at `root`.
absl::StatusOr<fs::path> PromoteRun(const RunStore& runs, const RunResult& result,
                                    const Verification& verdict, const std::string& name,
                                    const fs::path& root, const fs::path& directory);

// As Runs::ExportTrajectory.
absl::StatusOr<std::string> TrajectoryOf(const RunStore& runs, std::string_view run);

}  // namespace agentbox
