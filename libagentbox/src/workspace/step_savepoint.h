#pragma once

// A step's savepoint lists what changed since the step before. It lies in an ObjectFile with those
// files' contents, so it costs nothing for the rest. docs/steps.md has the format.

#include "agentbox/steps.h"
#include "workspace/object_file.h"
#include "workspace/step_stager.h"

namespace agentbox {

// Stores what leads from the flat tree `before` to `staged`, whose ignored files are in `files`.
// Nothing if that is nothing.
absl::StatusOr<std::optional<Hash>> SaveStep(const Git& git, const std::string& before,
                                             const StepStager::Staged& staged,
                                             const fs::path& files, ObjectFile& objects);

// DataLoss unless the savepoint and all that it names are whole.
absl::Status CheckSavedStep(const ObjectFile& objects, const Hash& id);

// Writes its changes to the tree as commands of `git fast-import`.
absl::Status ImportSavedStep(const ObjectFile& objects, const Hash& id, const ByteSink& sink);

// Makes the ignored files in `into` what these, in order, leave of them.
absl::Status WriteIgnoredFiles(const ObjectFile& objects, const std::vector<Hash>& ids,
                               const fs::path& into);

// The files that differ between two trees, with their lines.
absl::StatusOr<std::vector<StepFile>> CountChanges(const Git& git, const std::string& before,
                                                   const std::string& after);

// A repository in the new directory `place` whose one commit is empty, as the base of a workspace
// that has none.
absl::StatusOr<Repository> EmptyRepository(const fs::path& place);

}  // namespace agentbox
