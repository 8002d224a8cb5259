#include "workspace/known_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <atomic>

#include "base/git_index.h"
#include "base/thread.h"
#include "base/trees.h"

namespace agentbox {
namespace {

// The default if it is missing, which matches nothing. An empty name means `directory` itself.
FileStamp NumbersAt(int directory, const char* name, struct stat& status) {
  if (fstatat(directory, name, &status, *name == '\0' ? AT_EMPTY_PATH : AT_SYMLINK_NOFOLLOW) != 0)
    return {};
  return NumbersOf(status);
}

FileStamp NumbersAt(int directory, const char* name) {
  struct stat status;
  return NumbersAt(directory, name, status);
}

bool StillHas(int directory, const char* name, const FileStamp& stamp) {
  return stamp != FileStamp() && NumbersAt(directory, name) == stamp;
}

std::string_view LastNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// With the modes that git would give.
UniqueFd MakeFolder(int root, const std::string& path) {
  if (UniqueFd folder = OpenFolder(root, path); folder || path.empty()) return folder;
  mkdirat(MakeFolder(root, Cat(FolderOf(path))).get(), Cat(LastNameOf(path)).c_str(), 0777);
  return OpenFolder(root, path);
}

}  // namespace

bool KnownFiles::CanTrust(const fs::path& directory) {
  struct statfs filesystem{};
  return statfs(directory.c_str(), &filesystem) == 0 &&
         Has(std::array<uint32_t, 3>{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC},
             static_cast<uint32_t>(filesystem.f_type));
}

KnownFiles::Folder& KnownFiles::FolderAt(std::string_view path) {
  if (const auto found = folders_.find(path); found != folders_.end()) return found->second;
  if (!path.empty()) FolderAt(FolderOf(path));
  return folders_[Cat(path)];
}

void KnownFiles::ForEachFolder(int root,
                               const std::function<void(int, const std::string&, Folder&)>& visit) {
  std::vector<Folders::value_type*> all;
  for (Folders::value_type& entry : folders_) all.push_back(&entry);
  ParallelFor(all.size(), size_ / kFilesForAThread, [&](size_t i) {
    visit(OpenFolder(root, all[i]->first).get(), all[i]->first, all[i]->second);
  });
}

absl::StatusOr<KnownFiles> KnownFiles::Renew(const fs::path& root, size_t hash_bytes,
                                             size_t least) {
  ABX_LET(std::string index, ReadFile(root / ".git/index", kMaxGitIndexBytes));
  KnownFiles known;
  std::map<const Folder*, std::vector<size_t>> places;
  ForEachIndexEntry(index, hash_bytes, [&](const GitIndexEntry& entry) {
    Folder& folder = known.FolderAt(FolderOf(entry.name));
    folder.files.push_back({Cat(LastNameOf(entry.name))});
    places[&folder].push_back(entry.stat_at);
    ++known.size_;
  });
  if (known.size_ < least) return Unready(root, " has too few files");

  ABX_LET(const UniqueFd top, OpenFile(root, O_PATH | O_DIRECTORY));
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const std::array times = {now, now};
  std::atomic<bool> failed = false;
  known.ForEachFolder(top.get(), [&](int here, const std::string& path, Folder& folder) {
    struct stat status{};
    const auto renew = [&](const char* name) {
      const bool set = utimensat(here, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0;
      const FileStamp stamp = NumbersAt(here, name, status);
      if (!set || stamp == FileStamp()) failed = true;
      return stamp;
    };
    for (size_t i = 0; File & file : folder.files) {
      file.stamp = renew(file.name.c_str());
      // A submodule, whose directory is empty.
      if (S_ISDIR(status.st_mode)) failed = true;
      SetIndexStat(index, places.at(&folder)[i++], status);
    }
    const FileStamp stamp = renew(".");
    // The root has .git too.
    if (!path.empty()) folder.stamp = stamp;
  });
  if (failed) return Unready("cannot set the times of the files in ", root);
  SealIndex(index, hash_bytes);
  ABX_TRY(WriteScratchFile(root / ".git/index", index));
  return known;
}

absl::Status KnownFiles::Settle(const fs::path& directory) const {
  uint64_t latest = 0;
  for (const auto& [path, folder] : folders_) {
    latest = std::max(latest, folder.stamp.changed);
    for (const File& file : folder.files) latest = std::max(latest, file.stamp.changed);
  }
  return AwaitTickAfter(latest, directory);
}

void KnownFiles::Add(const fs::path& root, const std::string& name) {
  utimensat(AT_FDCWD, (root / name).c_str(), nullptr, 0);
  FolderAt(FolderOf(name)).files.push_back({Cat(LastNameOf(name)), StampOfFile(root / name)});
  ++size_;
}

void KnownFiles::Forget(const std::string& name) {
  const auto folder = folders_.find(FolderOf(name));
  if (folder == folders_.end()) return;
  std::vector<File>& files = folder->second.files;
  const auto file = std::ranges::lower_bound(files, LastNameOf(name), {}, &File::name);
  if (file != files.end() && file->name == LastNameOf(name)) file->stamp = {};
}

void KnownFiles::Verify(int root) {
  ForEachFolder(root, [](int here, const std::string& /*path*/, Folder& folder) {
    folder.whole = StillHas(here, "", folder.stamp);
    for (File& file : folder.files) {
      if (StillHas(here, file.name.c_str(), file.stamp)) continue;
      file.stamp = {};
      folder.whole = false;
    }
  });
  for (auto each = folders_.rbegin(); each != folders_.rend(); ++each) {
    if (!each->second.whole) FolderAt(FolderOf(each->first)).whole = false;
  }
}

bool KnownFiles::Carry(const fs::path& from, const fs::path& to) {
  const UniqueFd source(open(from.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const UniqueFd target(open(to.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  Verify(source.get());
  bool everything = true;
  // A move gives it a new change time.
  const auto move = [&](int here, const std::string& folder, UniqueFd& there,
                        const std::string& name, FileStamp& stamp) {
    if (stamp != FileStamp() && !there) there = MakeFolder(target.get(), folder);
    const bool moved =
        stamp != FileStamp() && renameat(here, name.c_str(), there.get(), name.c_str()) == 0;
    stamp = moved ? NumbersAt(there.get(), name.c_str()) : FileStamp();
    everything &= moved;
  };
  std::vector<Folders::value_type*> made;
  for (Folders::value_type& entry : folders_) {
    auto& [path, folder] = entry;
    UniqueFd there;
    if (!folder.whole) {
      const UniqueFd here = OpenFolder(source.get(), path);
      for (File& file : folder.files) move(here.get(), path, there, file.name, file.stamp);
      if (folder.stamp != FileStamp()) made.push_back(&entry);
    } else if (const std::string above(FolderOf(path)); !FolderAt(above).whole) {
      move(OpenFolder(source.get(), above).get(), above, there, Cat(LastNameOf(path)),
           folder.stamp);
    }
  }
  for (Folders::value_type* entry : made)
    entry->second.stamp = NumbersAt(OpenFolder(target.get(), entry->first).get(), "");
  return everything;
}

// Each folder's path, which ends in a slash, is followed by its files.
std::string KnownFiles::Encode() const {
  std::string text;
  const auto put = [&text](std::string_view name, const FileStamp& stamp) {
    Append(text, name, '\0', stamp.inode, '\0', stamp.changed, '\0');
  };
  for (const auto& [path, folder] : folders_) {
    put(path + '/', folder.stamp);
    for (const File& file : folder.files) put(file.name, file.stamp);
  }
  return text;
}

KnownFiles KnownFiles::Decode(std::string_view text) {
  const std::vector<std::string_view> fields = Fields(text, '\0');
  KnownFiles known;
  Folder* folder = &known.FolderAt("");
  for (size_t i = 0; i + 2 < fields.size(); i += 3) {
    const FileStamp stamp{.inode = ParseUint(fields[i + 1]).value_or(0),
                          .changed = ParseUint(fields[i + 2]).value_or(0)};
    if (fields[i].ends_with('/')) {
      folder = &known.FolderAt(fields[i].substr(0, fields[i].size() - 1));
      folder->stamp = stamp;
    } else {
      folder->files.push_back({Cat(fields[i]), stamp});
      ++known.size_;
    }
  }
  return known;
}

}  // namespace agentbox
