#pragma once

// The workspaces and HOMEs of the latest runs stay as they were left, so that going on with one
// takes a rename. They hold nothing that cannot be made again from what the run stored.

#include "base/trees.h"
#include "project/run_directory.h"
#include "workspace/maker.h"

namespace agentbox {

// Moves them out of the run's scratch files, where no box may be running, and lets the oldest go.
// `head` is as for TakeParked.
absl::Status Park(const State& state, const RunDirectory& directory, const std::string& key,
                  const std::string& head, WorkspaceMaker& maker);

// Makes what `earlier` parked under that key the scratch files of a run that has none yet. Returns
// the commit that the workspace started at, or nothing if it is not there to take.
std::optional<std::string> TakeParked(const RunDirectory& earlier, const std::string& key,
                                      const RunDirectory& directory);

}  // namespace agentbox
