#include "session/tool_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/trees.h"
#include "box/cache_places.h"

namespace agentbox {
namespace {

constexpr int kCachesForProject = 8;

bool IsRealDirectory(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

// What is in `from` wins. Only real directories of `to` are entered, so no link is followed.
absl::Status MoveInto(const fs::path& from, const fs::path& to) {
  return WalkTree(from,
                  [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
                    if (S_ISDIR(status.st_mode) && IsRealDirectory(to / name)) return true;
                    if (rename((from / name).c_str(), (to / name).c_str()) == 0) return false;
                    ABX_TRY(RemoveTree(to / name));
                    ABX_TRY(CopyTree(from / name, to / name));
                    return false;
                  });
}

}  // namespace

absl::StatusOr<ToolCache> ToolCache::Lease(const fs::path& root, const fs::path& project) {
  for (int number = 0; number < kCachesForProject; ++number) {
    const fs::path entry =
        root / Cat("tools-", Sha256Hex(project.native()).substr(0, 32), '-', number);
    ABX_TRY(MakePrivateDirectories(entry / "files"));
    ABX_LET(UniqueFd lock, TryLockFile(entry / "list"));
    if (!lock) continue;
    // Pruning goes by that time.
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    chmod((entry / "files").c_str(), 0700);
    for (const CachePlace& place : kCachePlaces) {
      const fs::path directory = entry / "files" / place.name();
      if (IsRealDirectory(directory)) continue;
      ABX_TRY(RemoveTree(directory));
      ABX_TRY(MakePrivateDirectories(directory));
    }
    return ToolCache(entry / "files", std::move(lock));
  }
  return Unready("each of the project's caches is in use");
}

absl::Status ToolCache::LinkFrom(const fs::path& home) const {
  ABX_LET(const fs::path real, RealPath(home));
  for (const CachePlace& place : kCachePlaces) {
    const fs::path own = real / place.path;
    if (ResolveExisting(own) == own && IsRealDirectory(own)) {
      ABX_TRY(MoveInto(own, directory_ / place.name()));
      ABX_TRY(RemoveTree(own));
    }
    if (!IsVacant(real, place.path)) continue;
    ABX_TRY(MakePrivateDirectories(own.parent_path()));
    if (symlink(Cat(kCachePath, '/', place.name()).c_str(), own.c_str()) != 0)
      return Errno("create ", own);
  }
  return absl::OkStatus();
}

}  // namespace agentbox
