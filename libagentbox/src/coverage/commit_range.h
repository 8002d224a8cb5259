#pragma once

#include "base/trees.h"
#include "workspace/tree.h"

namespace agentbox {

struct LoggedHunk {
  uint64_t old_first, old_count, new_first, new_count;
};

struct LoggedChange : TreeChange {
  const std::string& old_path() const { return from.empty() ? path : from; }

  std::vector<LoggedHunk> hunks = {};  // None if it is not text.
  // The first character of each conflict marker that it removes, and '?' if it does anything else.
  std::string markers = {};
};

struct LoggedCommit {
  bool is_merge() const { return parents.size() > 1; }

  std::string id;
  Strings parents;
  std::string message = {};
  // Those of a merge are from what git would have made of its parents.
  std::vector<LoggedChange> changes = {};
  Strings conflicts = {};  // The files that git could not merge.
};

// The commits of BASE..HEAD. They are read through a git directory of our own, so that no setting,
// attribute or graft of the repository can hide a change.
struct CommitRange {
  // Errors are as for VerifyRange.
  static absl::StatusOr<CommitRange> Open(const fs::path& project, std::string_view range);

  // Fills in the merge base, and the commits without their changes.
  absl::Status ReadMessages();
  // Fills in those of some of them. Others may be read meanwhile.
  absl::Status ReadChanges(const std::vector<LoggedCommit*>& some) const;

  // Those of `paths` that match one of these patterns of .gitignore, in any case.
  absl::StatusOr<Strings> Matching(const Strings& patterns, const Strings& paths) const;

  // Whether a commit that the base has names that receipt.
  absl::StatusOr<bool> BaseNames(const std::string& digest) const;

  ScratchDirectory scratch;
  fs::path root;
  Git git;
  std::string base;
  std::string head;
  std::string merge_base = {};
  std::vector<LoggedCommit> commits = {};  // Parents first.
};

}  // namespace agentbox
