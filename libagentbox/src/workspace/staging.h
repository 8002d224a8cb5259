#pragma once

#include <set>

#include "workspace/modules.h"

namespace agentbox {

// What became of files, by their names in one module or in a flat tree.
struct ModuleEdits {
  Strings gone = {};
  std::set<std::string> written = {};
  std::set<std::string> forced = {};  // Those of `written` that count even if they are ignored.
};

struct StagedModule {
  std::string tree;
  // Those of `written` that are not in it: ignored ones, and ones that cannot be stored. Each of
  // the latter is in `refused` too.
  Strings left_out = {};
  Strings refused = {};
};

// Stores the edits to the flat tree `tree` as the user's `git add` would. `files` has the written
// files and the ignore rules above them, and no .git. `filters` are those that decoded the copy's
// files.
absl::StatusOr<StagedModule> StageFlat(const Modules& modules, const std::string& tree,
                                       const fs::path& files, const ModuleEdits& edits,
                                       const Strings& filters);

}  // namespace agentbox
