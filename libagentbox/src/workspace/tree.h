#pragma once

// Reading, comparing and editing git's trees.

#include "workspace/git.h"

namespace agentbox {

struct TreeEntry {
  bool exists() const { return mode != "000000"; }
  bool is_file() const { return mode.starts_with("100"); }
  bool is_submodule() const { return mode == "160000"; }
  bool operator==(const TreeEntry&) const = default;

  std::string mode = "000000";
  std::string id = {};
};

// By path.
using TreeEntries = std::map<std::string, TreeEntry>;

struct TreeChange {
  std::string path;
  TreeEntry before;
  TreeEntry after;
  std::string from = {};  // The old path, if it was renamed.
};

// Everything in `tree` but directories.
absl::StatusOr<TreeEntries> ListTree(const Git& git, const std::string& tree);
// Only its submodules.
absl::StatusOr<TreeEntries> ListSubmodules(const Git& git, const std::string& tree);

absl::StatusOr<std::vector<TreeChange>> CompareTrees(const Git& git, const std::string& before,
                                                     const std::string& after,
                                                     bool find_renames = false);

// Puts `edits` into `git`'s index, in place of whatever is in their way. One that does not exist
// removes its path.
absl::Status EditIndex(const Git& git, const TreeEntries& edits);
// The index as a tree. In a partial clone its files may be missing.
absl::StatusOr<std::string> WriteTree(const Git& git);
// `tree` with those edits. `git`'s index is not used.
absl::StatusOr<std::string> EditTree(const Git& git, const std::string& tree,
                                     const TreeEntries& edits);

// What `git cat-file --batch-check` says. `type` is empty for an object that is missing.
struct ObjectFacts {
  std::string id = {};
  std::string type = {};
  uint64_t size = 0;
};
absl::StatusOr<std::vector<ObjectFacts>> LookUpObjects(const Git& git, const Strings& names);

// Those of the files in `tree` that match one of these patterns of .gitignore.
absl::StatusOr<Strings> MatchInTree(const Git& git, const std::string& tree,
                                    const Strings& patterns);

// `tree`, with the paths that match one of those as `base` has them.
absl::StatusOr<std::string> ProtectInTree(const Git& git, const std::string& base,
                                          const std::string& tree, const Strings& patterns);

}  // namespace agentbox
