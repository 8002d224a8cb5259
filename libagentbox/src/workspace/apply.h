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

  // Whether no file would change.
  bool empty() const;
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

struct PlannedCommit {
  std::string tree;  // A flat one.
  std::string message;
};

// Makes these commits on the base as a new branch of the user's repository, and returns the last.
// A submodule that they change gets commits and a branch too. Only the last is made if it is empty.
absl::StatusOr<std::string> MakeBranch(const Modules& modules, const std::string& branch,
                                       const std::vector<PlannedCommit>& commits);

// The files that the flat tree `snapshot` adds to the base and that the user's git does not track.
absl::StatusOr<Strings> UntrackedIn(const Modules& modules, const std::string& snapshot);

}  // namespace agentbox
