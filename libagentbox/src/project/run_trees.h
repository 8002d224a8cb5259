#pragma once

// A run's work as git's trees, and the patches between those.

#include "base/trees.h"
#include "project/project_store.h"
#include "workspace/modules.h"

namespace agentbox {

// Two flat trees.
struct WorkTrees {
  // Those of the run in `directory`, whose commit may be another than that of the modules. Its
  // files are not checked against the record.
  static absl::StatusOr<WorkTrees> Of(const Modules& modules, const RunDirectory& directory,
                                      const std::string& commit);

  std::string base;
  std::string result;
};

// A run's base and result, among the objects of a repository that has its commit.
struct RunTrees : WorkTrees {
  // `patch` is from RunStore::PatchToShare. The store is made in `place`.
  static absl::StatusOr<RunTrees> Of(const ProjectStore& store, const RunResult& run,
                                     const fs::path& patch, const Repository& source,
                                     const fs::path& place);

  ScratchDirectory scratch;
  Modules modules;
};

// The repository that the run was started in, or else this project, at the run's base.
absl::StatusOr<Repository> SourceOf(const ProjectStore& store, const RunResult& run);

// Writes the patch between two trees, or with `stat` a line for each file.
absl::Status ShowDifference(const Git& git, const std::string& from, const std::string& to,
                            bool stat, const ByteSink& sink);

// As Runs::Diff.
absl::Status DiffRun(const ProjectStore& store, std::string_view name, const DiffOptions& options,
                     const ByteSink& sink);

}  // namespace agentbox
