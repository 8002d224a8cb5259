#pragma once

// A run's patch and its steps' own, as the files that PatchFiles gives.

#include "compare/patch_files.h"
#include "project/project_store.h"

namespace agentbox {

// The whole run's, as its files are now, or else one step's.
absl::StatusOr<Json> ChangedFiles(const ProjectStore& store, std::string_view run,
                                  std::optional<uint64_t> step, PatchFiles::Options options);

// A list of them for each step from `first` on, as far as steps have been saved.
absl::StatusOr<Json> ChangesBySteps(const ProjectStore& store, const RunResult& run, uint64_t first,
                                    PatchFiles::Options options);

}  // namespace agentbox
