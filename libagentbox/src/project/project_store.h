#pragma once

#include "agentbox/runs.h"
#include "project/run_store.h"
#include "project/trust.h"

namespace agentbox {

// An open project with all that is stored for it. Only the modules that make runs get the whole;
// the others are handed the parts that they use.
struct ProjectStore {
  ProjectHandle project;
  State state;
  Journal journal;
  RunStore runs;
};

// As Runs::Backup and Runs::Prune.
absl::Status BackUp(const State& state, const Journal& journal, const fs::path& directory,
                    bool with_key);
absl::StatusOr<PruneReport> PruneRuns(const ProjectStore& store, const PruneOptions& options);

}  // namespace agentbox
