#pragma once

// Reading back what was done in a copy, and writing it out again later.

#include "agentbox/result.h"
#include "workspace/kept_repository.h"
#include "workspace/outset.h"

namespace agentbox {

struct TakenWork {
  std::string tree;  // The flat tree for the patch.
  KeptWork kept = {};
  Strings warnings = {};
};

struct WorkPlaces {
  fs::path workspace;  // No box may be running there. It is not changed, so this can be repeated.
  // Is replaced by a directory with:
  //   files/          every file that was written, byte for byte
  //   repositories/N  what was new in each repository
  //   unread/N        the .git of one that git could not read
  //   index           what those are
  fs::path kept;
  bool workspace_stays = false;  // Then `kept` shares no file with it.
  // The `kept` of the run before in this workspace, and what UnshareKept gave for it.
  fs::path earlier = {};
  FileStamps as_earlier = {};
};

// The host's git sees only the written files, and never a .git that a box could have written.
absl::StatusOr<TakenWork> TakeWork(const Modules& modules, const Outset& outset,
                                   const WorkPlaces& places, const InBox& in_box);

// The flat tree that the files give just now, in a workspace where a box may be running. Its
// repository is not read, so an ignored file is left out even if the agent added it.
absl::StatusOr<std::string> PeekAtWork(const Modules& modules, const Outset& outset,
                                       const fs::path& workspace);

// Gives `kept` a copy of each file that it shares with the workspace, before work goes on there.
// Returns the stamps that the workspace's files have for as long as they are the same as those.
absl::StatusOr<FileStamps> UnshareKept(const fs::path& kept, const fs::path& workspace);

// A tracked file whose contents have changed since the outset; empty if there is none.
absl::StatusOr<std::string> FirstChangedFile(const Modules& modules, const Outset& outset,
                                             const fs::path& workspace);

// Fills the existing directory `into` with the flat tree `tree` and all that `kept` has, as a
// repository. `kept` may be missing. Without `modules`, only its files are written. Returns
// warnings.
absl::StatusOr<Strings> RestoreWork(const Modules* modules, const std::string& tree,
                                    const fs::path& kept, const fs::path& into);

// The next two bring a new copy at `into` to where an earlier run's ended.
// Before any box has run there: the commits, branches and stashes of the modules.
absl::StatusOr<Strings> RestoreCommits(const Modules& modules, const fs::path& kept,
                                       const fs::path& into);
// After the set-up: the files that are in none of the flat trees `covered`, and the repositories
// that the agent made. Adds the places that were no part of the patch to `apart`.
absl::StatusOr<Strings> RestoreLeftOut(const Modules& modules, const Strings& covered,
                                       const fs::path& kept, const fs::path& into, Strings& apart);

// Removes every .git beneath `root`, so that no git of the host will run a box's settings.
absl::Status RemoveRepositories(const fs::path& root);

// Whether `name` is a .git, or lies in one.
bool IsInRepository(std::string_view name);

}  // namespace agentbox
