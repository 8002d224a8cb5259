#pragma once

#include "agentbox/review.h"
#include "project/project_store.h"

namespace agentbox {

// As Runs::Search. `amend` is given each run before the query is.
absl::StatusOr<FoundRuns> SearchRuns(const ProjectStore& store, const RunQuery& query,
                                     const std::function<void(RunResult&)>& amend);

}  // namespace agentbox
