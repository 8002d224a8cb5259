#include "workspace/file_swap.h"

#include <unistd.h>

#include <ranges>

#include "base/trees.h"
#include "workspace/stamps.h"
#include "workspace/users_files.h"

namespace agentbox {
namespace {

absl::Status InTheWay(const fs::path& name) {
  return absl::AbortedError(Cat(name, " is in the way, and git does not track it; move it aside"));
}

}  // namespace

absl::Status FileSwap::Move(const fs::path& from, const fs::path& to, const fs::path& name) {
  if (rename(from.c_str(), to.c_str()) != 0) return Errno("write ", root_ / name);
  undo_.emplace_back([from, to] { return rename(to.c_str(), from.c_str()) == 0; });
  return absl::OkStatus();
}

bool FileSwap::RemoveEmpty(const fs::path& directory) {
  struct stat status{};
  if (lstat(directory.c_str(), &status) != 0 || rmdir(directory.c_str()) != 0) return false;
  undo_.emplace_back(
      [directory, mode = status.st_mode & 07777] { return mkdir(directory.c_str(), mode) == 0; });
  return true;
}

absl::Status FileSwap::Remove(const fs::path& name) {
  if (!IsFileBeneath(root_, name)) return absl::OkStatus();
  const fs::path aside = spare_ / name;
  ABX_TRY(MakePrivateDirectories(aside.parent_path()));
  return Move(root_ / name, aside, name);
}

void FileSwap::Tidy(const fs::path& name) {
  std::error_code ignored;
  const fs::path here = fs::current_path(ignored);
  for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path()) {
    const fs::path path = root_ / above;
    if (path == here || ResolveExisting(path) != path || !RemoveEmpty(path)) return;
  }
}

absl::Status FileSwap::Put(const fs::path& file, const fs::path& name) {
  fs::path above;
  for (const fs::path& part : name.parent_path()) {
    above /= part;
    const fs::path path = root_ / above;
    if (StampOfFile(path).directory) continue;
    if (Exists(path)) return InTheWay(above);
    if (mkdir(path.c_str(), 0777) != 0) return Errno("create ", path);
    undo_.emplace_back([path] { return rmdir(path.c_str()) == 0; });
  }
  const fs::path path = root_ / name;
  if (StampOfFile(path).directory) {
    std::vector<fs::path> directories = {path};
    ABX_TRY(WalkTree(path, [&](const fs::path& below, const struct stat& status) {
      if (S_ISDIR(status.st_mode)) directories.push_back(path / below);
      return true;
    }));
    for (const fs::path& directory : std::views::reverse(directories)) RemoveEmpty(directory);
  }
  return Exists(path) ? InTheWay(name) : Move(file, path, name);
}

absl::Status FileSwap::Undo() {
  bool whole = true;
  for (const auto& step : std::views::reverse(undo_)) whole = step() && whole;
  undo_.clear();
  return whole ? absl::OkStatus() : Damaged("some of your files as they were are in ", spare_);
}

}  // namespace agentbox
