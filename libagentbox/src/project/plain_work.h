#pragma once

// The work of a live session that has no base commit. Its patch lies between two savepoints.

#include "project/run_directory.h"
#include "workspace/savepoints.h"

namespace agentbox {

// What is not taken from a directory of the user's: each .git, and env files.
bool IsUsersOwn(std::string_view name);

// Nothing unless `text` is an id.
std::optional<Hash> ParseSavepointId(std::string_view text);
std::string SavepointId(const Hash& id);

// Saves `workspace`, stores its patch against the run's first savepoint, and sets that and what it
// leaves out in `result`. No box may be running there.
absl::Status SavePlainWork(const RunDirectory& directory, const fs::path& workspace,
                           const Redactor& redactor, RunResult& result);

// Fills the empty directory `into` with one of the run's savepoints, by default its last. Each .git
// gets a name that git passes over. Returns warnings.
absl::StatusOr<Strings> WriteSavepoint(const RunDirectory& directory, const std::string& savepoint,
                                       const fs::path& into);

}  // namespace agentbox
