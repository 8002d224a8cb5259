#pragma once

// What a box is shown in place of some of a repository's files.

#include <set>

#include "box/git_reach.h"

namespace agentbox {

// Remembers what it has looked at, so each call yields only what has changed since.
class GitMasks {
 public:
  struct Mask {
    fs::path file;
    std::string contents;
    bool writable = false;
  };

  GitMasks() = default;
  GitMasks(const GitMasks&) = delete;
  GitMasks& operator=(const GitMasks&) = delete;
  ~GitMasks() { RestoreIndexes(); }

  void MaskConfig(const fs::path& file) { MaskFile(file, /*is_log=*/false, /*writable=*/false); }
  // Git notes addresses in its logs too. `writable` is whether the box can write the repository.
  void MaskDirectory(const fs::path& directory, bool writable);
  // Tells git in the box not to look at those of `hidden` that it tracks. A copy of the index says
  // so, or if the box is to write the index, the real one does until RestoreIndexes.
  void MaskIndex(const GitRepository& repository, const std::set<fs::path>& hidden, bool writable);
  void RestoreIndexes();

  std::vector<Mask> Take() { return std::exchange(masks_, {}); }

 private:
  struct Flagged {
    size_t hash_bytes = 0;
    std::set<std::string> names;
  };

  bool HasChanged(const fs::path& file, std::string_view also = {});
  void MaskFile(const fs::path& file, bool is_log, bool writable);

  std::map<fs::path, std::string> seen_;
  std::set<fs::path> masked_;
  std::map<fs::path, Flagged> flagged_;
  std::vector<Mask> masks_;
};

// Whether `file` is as git last wrote or added it, going by the repository's index.
bool IsCheckedOut(const GitRepository& repository, const fs::path& file);

}  // namespace agentbox
