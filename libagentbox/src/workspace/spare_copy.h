#pragma once

#include "workspace/history.h"
#include "workspace/known_files.h"

namespace agentbox {

// The files of a project's last copy that no one touched, kept so that the next copy need not write
// them again. It holds only what a commit holds. Whatever goes wrong here only makes the next copy
// slower.
//
// It is a directory with `files`, git's `index` of them, and `list`: one line of JSON, and
// KnownFiles. It is put in place and taken by one rename, so runs need no lock.
class SpareCopy {
 public:
  // Nothing for a repository with submodules, a partial clone, or a filesystem that cannot be
  // trusted.
  static std::optional<SpareCopy> In(const fs::path& cache, const Modules& modules,
                                     const CopiedHistory& history);

  struct Found {
    bool files = false;  // If so, .git/index lists them, and git can bring them to any tree.
    bool exact = false;  // They are all those of the tree, and none has a filter.
    bool packs = false;  // Those of the history. If not, there may be others, which must go.
  };
  // Moves it into the new copy `path`, which has only an empty .git/objects/pack.
  Found Take(const Modules& modules, const fs::path& path, const std::string& tree) const;

  struct Written {
    std::string tree;
    Strings packs;     // The names of the history's files in .git/objects/pack.
    Strings filtered;  // What a filter wrote may be decrypted, or differ the next time.
    bool reused = false;
  };
  // Once git has written the copy `path`, and before anything else is put there. It gives the files
  // of a new copy and of a reused one the same times. An error only if that fails for one that was
  // reused.
  absl::Status Note(const Modules& modules, const fs::path& path, const Written& written);

  // Moves what is still as it was noted out of `path`, where no box may be running.
  absl::Status Keep(const Modules& modules, const fs::path& path);

  // From a copy to a directory with its `index` and `list`.
  std::map<fs::path, fs::path>& noted() { return noted_; }

 private:
  SpareCopy(fs::path place, std::string key, std::string history)
      : place_(std::move(place)), key_(std::move(key)), history_(std::move(history)) {}

  fs::path place_;
  std::string key_;  // Of all but the tree that decides what git writes.
  std::string history_;
  std::map<fs::path, fs::path> noted_;
};

}  // namespace agentbox
