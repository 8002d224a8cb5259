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

// Runs the user's hooks for each of the commits, which follow the flat tree `start`. Those for
// messages see only the user's own files, so they run here and may change the messages. The
// pre-commit hook may run the agent's code, so it gets a box. Aborted if one refuses.
absl::Status RunCommitHooks(const ProjectStore& store, const Modules& modules,
                            const std::string& start, BranchPlan& plan);

}  // namespace agentbox
