#pragma once

#include "agentbox/runs.h"
#include "project/project_store.h"

namespace agentbox {

// As Runs::Backup and Runs::Prune.
absl::Status BackUp(const State& state, const Journal& journal, const fs::path& directory,
                    bool with_key);
absl::StatusOr<PruneReport> PruneRuns(const ProjectStore& store, const PruneOptions& options);

}  // namespace agentbox
