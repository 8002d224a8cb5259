#pragma once

// Bringing work into the user's repository: merged into its files, or as a branch.

#include "workspace/file_swap.h"
#include "workspace/modules.h"

namespace agentbox {

// The user's files and someone else's changes, merged by git but not yet written.
class CheckoutMerge {
 public:
  // `base` and `theirs` are flat trees. `label` names the second in conflict markers.
  static absl::StatusOr<CheckoutMerge> Plan(const Modules& modules, const std::string& base,
                                            const std::string& theirs, const std::string& label);

  // The files that would change.
  Strings changed() const;
  const Strings& conflicts() const { return conflicts_; }

  // Writes all of the files, through the user's filters and with any markers, or none. A file keeps
  // its permissions. Nothing is staged.
  absl::Status Write() const;

 private:
  struct Part {
    size_t module = 0;
    std::string tree;
    std::vector<TreeChange> changes;
    Strings revealed;  // Changed, though outside a sparse checkout.
  };

  explicit CheckoutMerge(const Modules& modules) : modules_(&modules) {}

  absl::Status Add(size_t index, const std::string& base, const std::string& theirs,
                   const std::string& label);
  absl::Status WritePart(const Part& part, const fs::path& staging, FileSwap& swap) const;

  const Modules* modules_;
  std::vector<Part> parts_;
  Strings conflicts_;
};

// What the reflog of a branch says of MakeBranch.
inline constexpr const char* kLandingNote = "abx apply";

struct PlannedCommit {
  std::string tree;  // A flat one.
  std::string message;
  std::string key = {};  // What later ones call it.
  // Keys, or the user's commits. Without any it follows the one before, and unless it is the last
  // it is made only if it changes something.
  Strings parents = {};
  std::string date = {};  // The author's; by default now.
};

struct BranchPlan {
  std::string name;
  std::string tip = {};  // Where the branch is now; empty if it must be new.
  std::vector<PlannedCommit> commits = {};
  // Gets what MakeBranch will return, before the user's repository changes. An error stops that.
  std::function<absl::Status(const Strings&)> on_made = {};
};

// InvalidArgument unless it can be the name of a branch.
absl::Status CheckBranchName(const Modules& modules, const std::string& name);

// Makes these commits on the base, or on the tip, as the user's git would sign them, and puts the
// branch of the user's repository there. A submodule that they change gets commits and a new branch
// too. Returns the repository's own commits. Until all are made, nothing is changed.
absl::StatusOr<Strings> MakeBranch(const Modules& modules, const BranchPlan& plan);

// The files that the flat tree `snapshot` adds to the base and that the user's git does not track.
absl::StatusOr<Strings> UntrackedIn(const Modules& modules, const std::string& snapshot);

}  // namespace agentbox
