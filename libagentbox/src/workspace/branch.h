#pragma once

#include <string>
#include <vector>

#include "workspace/modules.h"

namespace agentbox {

struct PlannedCommit {
  std::string tree;  // A flat one.
  std::string message;
};

// Makes these commits on the base as a new branch of the user's repository, and returns the last.
// A submodule that they change gets commits and a branch too. Only the last is made if it is empty.
absl::StatusOr<std::string> MakeBranch(const Modules& modules, const std::string& branch,
                                       const std::vector<PlannedCommit>& commits);

// The files that the flat tree `snapshot` adds to the base and that the user's git does not track.
absl::StatusOr<std::vector<std::string>> UntrackedIn(const Modules& modules,
                                                     const std::string& snapshot);

}  // namespace agentbox
