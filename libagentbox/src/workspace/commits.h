#pragma once

// The commits that an agent made, and moving them and its files to another base.

#include "workspace/kept_repository.h"

namespace agentbox {

struct AgentCommit {
  std::string id;
  Strings parents;
  std::string tree;
  std::string date;  // The author's, in git's raw form.
  std::string message;
};

// The workspace's own repository in `kept`, which is as in WorkPlaces; nothing if it was not used.
std::optional<KeptRepository> RootRepositoryIn(const fs::path& kept);

// The short name of the branch that the workspace started on; empty if there was none.
std::string StartingBranchIn(const fs::path& kept);

// Those that lead from the commit `base` to what the agent had checked out, parents first. Their
// objects are added to the store. FailedPrecondition says why they cannot be had as such a list.
absl::StatusOr<std::vector<AgentCommit>> ReadCommits(const Modules& modules, const fs::path& kept,
                                                     const std::string& base);

// Gives `sink` the contents of every object that the agent added to that repository.
absl::Status StreamNewObjects(const Modules& modules, const fs::path& kept, const ByteSink& sink);

struct MergedTree {
  std::string tree;  // With markers, where there are conflicts.
  Strings conflicts;
};

// A tree, and what conflict markers call it.
struct MergeSide {
  std::string tree;
  std::string label;
};

// `merger` is a git that has the store's objects.
absl::StatusOr<MergedTree> MergeTrees(const Modules& modules, const Git& merger,
                                      const std::string& base, const MergeSide& ours,
                                      const MergeSide& theirs);

// The modules' base, with the changes between two other flat trees.
absl::StatusOr<MergedTree> MoveWork(const Modules& modules, const std::string& from,
                                    const std::string& to);
// The files to which `tree` adds a marker that MoveWork wrote.
absl::StatusOr<Strings> UnresolvedIn(const Modules& modules, const std::string& tree);

// Makes `commits`, which start at the tree `from`, again on the modules' commit. Returns the last.
// FailedPrecondition if one is a merge or conflicts.
absl::StatusOr<std::string> MoveCommits(const Modules& modules, const std::string& from,
                                        const std::vector<AgentCommit>& commits);

}  // namespace agentbox
