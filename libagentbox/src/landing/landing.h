#pragma once

#include "project/run_trees.h"
#include "workspace/apply.h"

namespace agentbox {

// As Runs::Land. With `again`, a branch that has this very work already is taken as it is.
absl::StatusOr<Landing> LandRun(const ProjectStore& store, std::string_view name,
                                const LandOptions& options, bool again = false);
// As Runs::OpenPullRequest.
absl::StatusOr<PullRequest> ProposeRun(const ProjectStore& store, std::string_view name,
                                       const PullRequestOptions& options);

// The checkout that a run's work lands in: this project, or for "ID:NAME" that other repository.
fs::path CheckoutFor(const ProjectStore& store, const RunResult& run);
// The tasks of those runs, each once.
Strings TasksOf(const std::vector<RunResult>& line);

// The part of LandRun that makes a branch, and fills in the rest of `landing`.
absl::Status LandOnBranch(const ProjectStore& store, const RunResult& run, const RunTrees& trees,
                          const LandOptions& options, bool again, Landing& landing);

// What a branch is about to get.
struct LandedWork {
  const RunResult& run;
  const RunTrees& trees;
  const BranchPlan& plan;
  Strings made;           // As MakeBranch returns them.
  std::string start;      // The flat tree that the runs' commits follow.
  std::string after_run;  // The run whose work the branch has already, if any.
  bool partial;
};

// Adds the receipts of the run and of those that it went on from to the user's repository, with the
// lines that each of them changed. Returns the ref.
absl::StatusOr<std::string> AttachReceipts(const ProjectStore& store, const LandedWork& work,
                                           const Strings& sign_with);
// Has those keys and the manifest's also sign what is attached for these runs already.
absl::Status CosignAttached(const ProjectStore& store, const Git& users,
                            const std::vector<RunResult>& runs, const Strings& sign_with);

// Runs the user's hooks for each of the commits, which follow the flat tree `start`. Those for
// messages see only the user's own files, so they run here and may change the messages. The
// pre-commit hook may run the agent's code, so it gets a box. Aborted if one refuses.
absl::Status RunCommitHooks(const ProjectStore& store, const Modules& modules,
                            const std::string& start, BranchPlan& plan);

}  // namespace agentbox
