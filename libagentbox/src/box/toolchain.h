#pragma once

#include <set>

#include "base/files.h"
#include "box/mount_guard.h"

namespace agentbox {

// Whether `path` lies in the part of the system that every box sees.
bool IsSystemPath(const fs::path& path);

// What a box needs in order to run programs that are installed outside the system's directories.
class Toolchain {
 public:
  // What lies in `workspace` is in the box already.
  Toolchain(const MountGuard& guard, fs::path workspace)
      : guard_(guard), workspace_(std::move(workspace)) {}

  // Finds a name in this process's PATH, or takes an absolute path, and adds the program, the links
  // that lead to it and its interpreter. Anything else is left for the box to find.
  absl::Status Add(const std::string& program) { return Add(program, 0); }

  const std::set<fs::path>& mounts() const { return mounts_; }
  // Links to make, and their targets.
  const std::map<fs::path, fs::path>& links() const { return links_; }
  // To go before the system's in PATH.
  const Strings& path() const { return path_; }

 private:
  absl::Status Add(const std::string& program, int depth);
  absl::Status AddFile(const fs::path& file, int depth);
  absl::Status AddInterpreter(const fs::path& script, int depth);
  fs::path InstallTree(const fs::path& file) const;

  const MountGuard& guard_;
  fs::path workspace_;
  std::set<fs::path> mounts_;
  std::map<fs::path, fs::path> links_;
  Strings path_;
};

}  // namespace agentbox
