#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"

namespace agentbox {

// What set-up commands left in a workspace and its HOME, kept for as long as the lockfiles stay the
// same. Only installed dependencies are kept: anything built from the sources would be stale.
class SetupCache {
 public:
  // Looks at `workspace` as it is before the set-up. `recipe` is all else that could change the
  // outcome, and holds the commands.
  static absl::StatusOr<SetupCache> Open(const fs::path& root, const fs::path& workspace,
                                         std::string_view recipe);

  // False, with nothing changed, unless there is a copy that fits. `home` must not exist.
  absl::StatusOr<bool> Restore(const fs::path& home);
  // After the set-up has run, notes what it did.
  absl::Status Survey();
  // Keeps that, if it may be reused. Nothing that an agent wrote may have had a part in it.
  absl::Status Save(const fs::path& home) const;

  // What the set-up added, relative to the workspace.
  const std::vector<std::string>& added() const { return added_; }
  // A file that was there and that it changed; empty if none.
  const std::string& changed() const { return changed_; }

 private:
  explicit SetupCache(fs::path workspace) : workspace_(std::move(workspace)) {}

  fs::path workspace_;
  fs::path entry_;  // Empty if there is no lockfile.
  std::map<std::string, std::pair<int64_t, int64_t>> before_;
  std::vector<std::string> added_;
  std::string changed_;
};

}  // namespace agentbox
