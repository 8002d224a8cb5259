#pragma once

// Going back to an earlier run, to repeat it or to go on from it.

#include <string>

#include "run/plan.h"

namespace agentbox {

// What a later run needs of `options` beyond the summary, as JSON. A value that redaction would
// change is null, and has to be given again.
absl::StatusOr<std::string> DescribeRequest(const RunOptions& options, const Policy& policy);

struct Recalled {
  ParentRun parent;
  std::string report;  // To go after the task: what there is to go on from.
  std::string egress;  // What every box of the earlier run could reach, as JSON.
};

// Fills in what `options` leaves open from the run that its `replay` or `from` names, if any.
absl::StatusOr<Recalled> Recall(const Runs::Context& context, RunOptions& options);

// The steps of `run`, with `checks` in place of its own if they are given. FailedPrecondition if
// one is needed that redaction has changed.
absl::StatusOr<std::vector<CheckResult>> StepsToRepeat(
    const RunResult& run, const std::optional<std::vector<std::string>>& checks,
    const Manifest& manifest);

}  // namespace agentbox
