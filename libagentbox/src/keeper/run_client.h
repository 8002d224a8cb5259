#pragma once

// A host's end of a run that another process holds. Each is as the method of Runs with that name.

#include "run/runner.h"

namespace agentbox {

// Start, for a run that is detachable. `program` is the keeper's.
absl::StatusOr<Run> StartKeptRun(const ProjectStore& store, const fs::path& program,
                                 const RunOptions& options, RunObserver observer);
absl::StatusOr<Run> RejoinRun(const RunStore& runs, std::string_view run, const Seat& seat,
                              RunObserver observer);
absl::Status AllowForRun(const RunStore& runs, std::string_view run, const Strings& hosts);
absl::StatusOr<Run> OpenShell(const Runner& runner, std::string_view run, const Strings& argv,
                              const Seat& seat, RunObserver observer);

}  // namespace agentbox
