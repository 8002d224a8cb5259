#pragma once

// The work of a live session that has no base commit. Its patch lies between two savepoints.

#include "project/run_directory.h"
#include "workspace/git.h"
#include "workspace/savepoints.h"

namespace agentbox {

// What is not taken from a directory of the user's: git's directories, and env files.
bool IsUsersOwn(const HeldFile& file, std::string_view name);

// Nothing unless `text` is an id.
std::optional<Hash> ParseSavepointId(std::string_view text);
std::string SavepointId(const Hash& id);

// Saves `workspace`, stores its patch against the run's first savepoint, and sets that and what it
// leaves out in `result`. No box may be running there. A sparse file takes no space there, but does
// here, so this adds at most `room` bytes.
absl::Status SavePlainWork(const RunDirectory& directory, const fs::path& workspace, uint64_t room,
                           const Redactor& redactor, RunResult& result);

// After that, makes the directory `into` as `apply` would leave the first files, but for what is
// protected. `compare` is given git trees of it before and after.
using CompareStart =
    std::function<void(const Git& git, const std::string& base, const std::string& tree)>;
absl::Status WritePatchedStart(const RunDirectory& directory, const Strings& protect,
                               const fs::path& into, const CompareStart& compare);

// Fills the empty directory `into` with one of the run's savepoints, by default its last. Each .git
// gets a name that git passes over. Directories are made writable. Returns warnings.
absl::StatusOr<Strings> WriteSavepoint(const RunDirectory& directory, const std::string& savepoint,
                                       const fs::path& into);

}  // namespace agentbox
