#pragma once

// Reading the user's checkout as git would store it: through its filters and line endings, and
// without a change to its index or its objects.

#include "workspace/modules.h"

namespace agentbox {

// The flat tree of the files as they are, with untracked ones that are not ignored.
absl::StatusOr<std::string> UncommittedTree(const Modules& modules);

struct UsersFiles {
  std::string tree;
  Strings sparse;  // What a sparse checkout leaves off the disk, in order.
};
// One module's tracked files, even those that git was told to take as unchanged, and those of
// `also` that are there.
absl::StatusOr<UsersFiles> ReadUsersFiles(const Modules& modules, size_t index,
                                          const Strings& also);

// Whether a file or a link is at `name`, and no link leads to it.
bool IsFileBeneath(const fs::path& root, const fs::path& name);

}  // namespace agentbox
