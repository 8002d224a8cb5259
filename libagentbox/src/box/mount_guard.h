#pragma once

#include "base/files.h"

namespace agentbox {

// Decides which host paths are safe to show to a box.
class MountGuard {
 public:
  // Nothing that is, holds or lies in one of `private_paths` passes.
  MountGuard(const fs::path& home, const std::vector<fs::path>& private_paths);

  // `path` must be free of links. PermissionDenied says why, and what to do instead.
  absl::Status Check(const fs::path& path) const;
  // The same for a program's install tree, which may lie among the system's or under ~/.cargo.
  absl::Status CheckInstallTree(const fs::path& path) const;

 private:
  fs::path home_;
  std::vector<fs::path> private_paths_;
};

// The unix sockets that are listening somewhere beneath `directory`, relative to it. Even a
// read-only mount would let a box connect to them.
std::vector<fs::path> SocketsBeneath(const fs::path& directory);

}  // namespace agentbox
