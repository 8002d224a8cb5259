#pragma once

// Sets runs side by side. Safe on any thread.

#include <cstddef>
#include <string>
#include <vector>

#include "agentbox/export.h"
#include "agentbox/result.h"

namespace agentbox {

enum class TableFormat { kText, kMarkdown, kCsv, kJson };

// One row for each run: checks passed, time, tokens, cost, lines changed and hosts denied. What is
// not known is left empty, and a run's text cannot act in a terminal, a page or a spreadsheet.
AGENTBOX_EXPORT std::string CompareRuns(const std::vector<RunResult>& runs, TableFormat format);

// The place of the run that passed the most checks, and of those, has the smallest patch. One that
// failed or changed nothing yields to one that did not. `runs` must not be empty.
AGENTBOX_EXPORT size_t BestRun(const std::vector<RunResult>& runs);

}  // namespace agentbox
