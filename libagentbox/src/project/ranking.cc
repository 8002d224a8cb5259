#include "project/ranking.h"

#include <algorithm>
#include <tuple>

#include "agentbox/compare.h"

namespace agentbox {

size_t CountChecks(const RunResult& run, bool only_passed) {
  return static_cast<size_t>(std::ranges::count_if(run.checks, [=](const CheckResult& check) {
    return !check.setup && (check.passed || !only_passed);
  }));
}

size_t BestRun(const std::vector<RunResult>& runs) {
  const auto rank = [](const RunResult& run) {
    const PatchSummary patch = run.patch.value_or(PatchSummary());
    const bool sound = run.status == RunStatus::kPassed || run.status == RunStatus::kUnchecked;
    return std::tuple(SIZE_MAX - CountChecks(run, /*only_passed=*/true), !sound,
                      patch.file_count == 0, patch.lines_added + patch.lines_removed, patch.bytes);
  };
  return static_cast<size_t>(std::ranges::min_element(runs, {}, rank) - runs.begin());
}

}  // namespace agentbox
