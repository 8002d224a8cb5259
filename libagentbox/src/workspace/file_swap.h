#pragma once

#include "base/files.h"

namespace agentbox {

// Changes to the user's files that can all be undone. No link is followed, and nothing is replaced
// that was not removed first.
class FileSwap {
 public:
  // `spare` is an existing directory on the filesystem of `root`, for the files that are removed.
  FileSwap(fs::path root, fs::path spare) : root_(std::move(root)), spare_(std::move(spare)) {}

  // Removes a file or a link, if there is one.
  absl::Status Remove(const fs::path& name);
  // Removes the directories above `name` that are empty.
  void Tidy(const fs::path& name);
  // Moves `file` to `name`. Aborted if anything but empty directories is in the way.
  absl::Status Put(const fs::path& file, const fs::path& name);

  // After an error, some of the old files are still in `spare`.
  absl::Status Undo();

 private:
  absl::Status Move(const fs::path& from, const fs::path& to, const fs::path& name);
  bool RemoveEmpty(const fs::path& directory);

  fs::path root_;
  fs::path spare_;
  std::vector<std::function<bool()>> undo_;
};

}  // namespace agentbox
