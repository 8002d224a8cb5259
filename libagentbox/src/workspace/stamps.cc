#include "workspace/stamps.h"

#include <fcntl.h>

#include "base/thread.h"
#include "base/trees.h"

namespace agentbox {
namespace {

FileStamp StampFrom(const struct stat& status) {
  return S_ISDIR(status.st_mode) ? FileStamp{.directory = true} : NumbersOf(status);
}

using FolderStamps = std::vector<std::pair<std::string, FileStamp>>;

// `folder` is empty, or ends in a slash. `live` is the open root if a box may be running there.
absl::StatusOr<FolderStamps> StampFolder(const fs::path& root, const UniqueFd& live,
                                         const std::string& folder) {
  ABX_LET(const UniqueFd here,
          live ? OpenFolder(live.get(), folder) : OpenFile(root / folder, O_PATH | O_DIRECTORY));
  const absl::StatusOr<Strings> names = ListDirectory(here.get(), ".");
  FolderStamps stamps;
  if (live && !folder.empty() && !names.ok()) return stamps;
  ABX_TRY(names.status());
  for (const std::string& name : *names) {
    struct stat status{};
    if (fstatat(here.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (live) continue;
      return Errno("read ", name);
    }
    const mode_t mode = status.st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) continue;
    const mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (!live && (mode & needed) != needed)
      fchmodat(here.get(), name.c_str(), (mode & 0777) | needed, 0);
    stamps.emplace_back(folder + name, StampFrom(status));
  }
  return stamps;
}

}  // namespace

FileStamp NumbersOf(const struct stat& status) {
  return {
      .inode = status.st_ino,
      .changed = static_cast<uint64_t>(absl::ToUnixNanos(absl::TimeFromTimespec(status.st_ctim)))};
}

FileStamp StampOfFile(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? StampFrom(status) : FileStamp();
}

absl::StatusOr<FileStamps> StampFiles(const fs::path& root, const UniqueFd& live) {
  constexpr size_t kFoldersForAThread = 16;
  FileStamps stamps;
  if (!live) chmod(root.c_str(), 0700);
  for (Strings folders = {""}; !folders.empty();) {
    std::vector<absl::StatusOr<FolderStamps>> found(folders.size());
    ParallelFor(folders.size(), folders.size() / kFoldersForAThread,
                [&](size_t i) { found[i] = StampFolder(root, live, folders[i]); });
    folders.clear();
    for (absl::StatusOr<FolderStamps>& entries : found) {
      ABX_TRY(entries.status());
      for (auto place = stamps.end(); auto& [name, stamp] : *entries) {
        if (stamp.directory) folders.push_back(name + '/');
        place = std::next(stamps.emplace_hint(place, std::move(name), stamp));
      }
    }
  }
  return stamps;
}

absl::Status AwaitNextTick(const FileStamps& stamps, const fs::path& directory) {
  uint64_t latest = 0;
  for (const auto& [name, stamp] : stamps) latest = std::max(latest, stamp.changed);
  return AwaitTickAfter(latest, directory);
}

absl::StatusOr<struct stat> TouchProbeIn(const fs::path& directory) {
  ABX_LET(const UniqueFd probe, NamelessFile(directory));
  struct stat status{};
  // Once a file's times have been read, Linux stamps its next change with the fine clock.
  if (fstat(probe.get(), &status) != 0 || futimens(probe.get(), nullptr) != 0 ||
      fstat(probe.get(), &status) != 0)
    return Errno("write in ", directory);
  return status;
}

absl::Status AwaitTickAfter(uint64_t latest, const fs::path& directory) {
  // The coarsest clocks tick every two seconds. One that is further behind was set back, and then
  // a write shows anyway. A tick cannot be watched.
  const Deadline deadline = Deadline::After(absl::Milliseconds(2100));
  do {
    ABX_LET(const struct stat probe, TouchProbeIn(directory));
    if (StampFrom(probe).changed > latest) break;
  } while (deadline.Pause(absl::Milliseconds(1)));
  return absl::OkStatus();
}

Strings WrittenSince(const FileStamps& before, const FileStamps& after) {
  Strings names;
  for (const auto& [name, stamp] : after) {
    const auto old = before.find(name);
    if (!stamp.directory && (old == before.end() || old->second != stamp)) names.push_back(name);
  }
  return names;
}

Strings GoneSince(const FileStamps& before, const FileStamps& after) {
  Strings names;
  for (const auto& [name, stamp] : before) {
    const auto now = after.find(name);
    if (now == after.end() || now->second.directory != stamp.directory) names.push_back(name);
  }
  return names;
}

Strings AddedSince(const FileStamps& before, const FileStamps& after) {
  Strings names;
  for (const auto& [name, stamp] : after) {
    if (before.contains(name)) continue;
    if (const std::string above(FolderOf(name)); above.empty() || before.contains(above))
      names.push_back(name);
  }
  return names;
}

std::string EncodeStamps(const FileStamps& stamps) {
  std::string text;
  for (const auto& [name, stamp] : stamps)
    Append(text, name, '\0', stamp.directory ? 'd' : 'f', stamp.inode, '\0', stamp.changed, '\0');
  return text;
}

FileStamps DecodeStamps(std::string_view text) {
  const std::vector<std::string_view> fields = Fields(text, '\0');
  FileStamps stamps;
  for (size_t i = 0; i + 2 < fields.size(); i += 3) {
    stamps.emplace_hint(
        stamps.end(), fields[i],
        FileStamp{fields[i + 1][0] == 'd', ParseUint(fields[i + 1].substr(1)).value_or(0),
                  ParseUint(fields[i + 2]).value_or(0)});
  }
  return stamps;
}

}  // namespace agentbox
