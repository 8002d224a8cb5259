#pragma once

// Going back to an earlier run, to repeat it or its checks, or to go on from it.

#include "agentbox/runs.h"
#include "project/project_store.h"

namespace agentbox {

// What a run takes over from an earlier one.
struct ParentRun {
  std::optional<RunLink> link = {};
  fs::path snapshot = {};  // These three are as in CopyPlan.
  fs::path patch = {};
  std::string tree = {};
  std::optional<std::string> directory = {};
  std::optional<std::vector<CheckResult>> steps = {};  // In place of any set-up and checks.
  Strings protect = {};                                // Added to verify.protect.
  std::string report = {};  // To go after the task: what there is to go on from.
  std::string egress = {};  // What each of its boxes could reach, as JSON.
};

// Fills in what `options` leaves open from the run that its `replay` or `from` names, if any.
absl::StatusOr<ParentRun> PlanReplay(const ProjectStore& store, RunOptions& options);

// The steps of `run`, with `checks` in place of its own if they are given. FailedPrecondition if
// one is needed that redaction has changed.
absl::StatusOr<std::vector<CheckResult>> StepsToRepeat(const RunResult& run,
                                                       const std::optional<Strings>& checks,
                                                       const Manifest& manifest);

}  // namespace agentbox
