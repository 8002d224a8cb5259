#pragma once

// A job on shared storage:
//   job.json      signed by the owner: settings, tasks, mandates, and the hash of each file
//   files/HASH    packs of commits, and patches
//   image/        a copy of box.image
//   results/RUN/  receipt.json, envelopes and snapshot; the first to arrive stands
//   errors/RUN    why the latest try left no result
//   logs/
// Whoever can read fleet.directory can read it, and whoever can write there can add results and
// errors.

#include "fleet/job.h"
#include "run/runner.h"

namespace agentbox {

// Writes the bundle, records the workers' mandates, and creates the job. After an error there is
// none.
absl::StatusOr<JobRecord> MakeBundle(const ProjectStore& store, std::vector<RunOptions> tasks,
                                     size_t jobs);

// Opens a private `tree` in that way to those who have the directory `model`.
absl::Status ShareLike(const fs::path& tree, const fs::path& model);

// Copies a regular file out of a bundle, following no link.
absl::Status CopyOut(const fs::path& bundle, const fs::path& name, const fs::path& to);

// Verifies a task's result and adds it to the journal. DataLoss, with nothing added, if it is not
// the whole and true result of that task.
absl::Status ImportResult(const ProjectStore& store, const JobRecord& job, size_t task);

// The worker's side. `open` makes a runner for a project, a state directory, a manifest and a key.
using OpenRunner = std::function<absl::StatusOr<Runner>(
    const fs::path& project, const fs::path& state, const Manifest&, const Identity&)>;
struct WorkOptions;
absl::StatusOr<Batch> StartWork(const WorkOptions& options, RunObserver observer, OpenRunner open);

}  // namespace agentbox
