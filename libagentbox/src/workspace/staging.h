#pragma once

#include <set>

#include "workspace/modules.h"

namespace agentbox {

// What became of one module's files. Names are relative to it.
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

// Stores the edits to `tree` as the user's `git add` would. `files` has the written files and the
// ignore rules above them, and no .git. `filters` are those that decoded the copy's files.
absl::StatusOr<StagedModule> StageModule(const Modules& modules, size_t index,
                                         const std::string& tree, const fs::path& files,
                                         const ModuleEdits& edits, const Strings& filters);

}  // namespace agentbox
