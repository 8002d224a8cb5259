#pragma once

#include "base/files.h"

namespace agentbox {

// The downloads and build caches that a project's agents and commands keep from one run to the
// next. They are the work of boxes, so no set-up or check is shown them. One session has each at a
// time: tools lock their caches in ways that do not reach from one box into another.
class ToolCache {
 public:
  // Takes the first of the project's caches in `root` that is free.
  static absl::StatusOr<ToolCache> Lease(const fs::path& root, const fs::path& project);

  // For BoxPrivileges::cache.
  const fs::path& directory() const { return directory_; }
  // Moves in what the set-up left in a HOME on disk, and puts links in its place. No box may be
  // running on either.
  absl::Status LinkFrom(const fs::path& home) const;

 private:
  ToolCache(fs::path directory, UniqueFd lock)
      : directory_(std::move(directory)), lock_(std::move(lock)) {}

  fs::path directory_;
  UniqueFd lock_;
};

}  // namespace agentbox
