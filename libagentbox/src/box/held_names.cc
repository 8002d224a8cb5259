#include "box/held_names.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "box/workspace_scan.h"

namespace agentbox {

void HeldNames::Hold(const fs::path& path, bool made) {
  UniqueFd lock = OpenExactly(path, O_RDONLY);
  if (lock) flock(lock.get(), LOCK_SH | LOCK_NB);
  held_.push_back({path, std::move(lock), made});
}

void HeldNames::Make(const fs::path& path, bool directory) {
  fs::path here = workspace_;
  for (const fs::path& name : path.lexically_relative(workspace_)) {
    const UniqueFd parent = OpenExactly(here, O_PATH | O_DIRECTORY);
    here /= name;
    const int made = here != path || directory
                         ? mkdirat(parent.get(), name.c_str(), 0777)
                         : mknodat(parent.get(), name.c_str(), S_IFREG | 0666, 0);
    if (made != 0 && errno != EEXIST) return;
    if (made == 0) Hold(here, /*made=*/true);
  }
}

void HeldNames::Share(const fs::path& path) {
  if (std::ranges::find(held_, path, &Held::path) != held_.end()) return;
  std::error_code error;
  if (fs::is_empty(path, error) && !error) Hold(path, /*made=*/false);
}

void HeldNames::Release() {
  for (; !held_.empty(); held_.pop_back()) {
    const Held& held = held_.back();
    struct stat status{};
    if (!held.made || flock(held.lock.get(), LOCK_EX | LOCK_NB) != 0 ||
        fstat(held.lock.get(), &status) != 0 || status.st_nlink == 0) {
      continue;
    }
    const UniqueFd parent = OpenExactly(held.path.parent_path(), O_PATH | O_DIRECTORY);
    if (S_ISDIR(status.st_mode) || status.st_size == 0) {
      unlinkat(parent.get(), held.path.filename().c_str(),
               S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    }
  }
}

}  // namespace agentbox
