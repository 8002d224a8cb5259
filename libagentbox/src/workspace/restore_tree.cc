#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/trees.h"
#include "workspace/savepoints.h"

namespace agentbox {
namespace {

constexpr uint64_t kRoomForJournal = uint64_t{1} << 30;

using SavedKind = SavedEntry::Kind;

class TreeRestorer {
 public:
  explicit TreeRestorer(const ObjectFile& objects) : objects_(objects) {}

  // Null stands for an empty directory. One entry that fails does not keep the others back.
  absl::Status Fill(HeldFile& directory, const std::string& prefix, const Hash* now,
                    const Hash* wanted) {
    const auto read = [this](const Hash* id) {
      return id == nullptr ? SavedListing() : ReadListing(objects_, *id);
    };
    ABX_LET(const SavedListing before, read(now));
    ABX_LET(const SavedListing after, read(wanted));
    directory.Unlock(S_IRWXU);
    return ForEachDifference(before, after, [&](const SavedEntry* is, const SavedEntry* to_be) {
      const std::string path = prefix + (is != nullptr ? is : to_be)->name;
      failure.Update(Explain("cannot restore " + path, Change(directory.fd(), path, is, to_be)));
      return absl::OkStatus();
    });
  }

  absl::Status failure;
  Strings retimed;

 private:
  absl::Status Change(int parent, const std::string& path, const SavedEntry* now,
                      const SavedEntry* wanted) {
    const auto is = [](const SavedEntry* entry, SavedKind kind) {
      return entry != nullptr && entry->kind == kind;
    };
    if ((now != nullptr && now->is_left_out()) || (wanted != nullptr && wanted->is_left_out()))
      return absl::OkStatus();
    const bool has_directory = is(now, SavedKind::kDirectory);
    if (is(wanted, SavedKind::kDirectory))
      return MakeDirectory(parent, path, has_directory ? &now->id : nullptr, *wanted);
    if (has_directory) ABX_TRY(RemoveDirectory(parent, path, *now));
    if (wanted == nullptr)
      return has_directory || now == nullptr ? absl::OkStatus() : Unlink(parent, now->name, 0);
    if (is(now, SavedKind::kFile) && is(wanted, SavedKind::kFile) && now->id == wanted->id) {
      ABX_LET(std::optional<HeldFile> file, HeldFile::At(parent, now->name));
      // A file with another name too would change there as well.
      if (file && S_ISREG(file->status().stx_mode) && file->status().stx_nlink == 1) {
        if (now->mode == wanted->mode) retimed.push_back(path);
        ABX_TRY(file->SetMode(wanted->mode));
        return file->SetModified(wanted->modified);
      }
    }
    return Replace(parent, *wanted);
  }

  static absl::Status Unlink(int parent, const std::string& name, int flags) {
    // A directory stays if it holds what was left out.
    return unlinkat(parent, name.c_str(), flags) == 0 || errno == ENOENT || errno == ENOTEMPTY
               ? absl::OkStatus()
               : Errno("remove it");
  }

  absl::Status MakeDirectory(int parent, const std::string& path, const Hash* now,
                             const SavedEntry& wanted) {
    if (now == nullptr) {
      unlinkat(parent, wanted.name.c_str(), 0);
      if (mkdirat(parent, wanted.name.c_str(), 0700) != 0 && errno != EEXIST)
        return Errno("create it");
    }
    ABX_LET(std::optional<HeldFile> directory, HeldFile::At(parent, wanted.name));
    if (!directory || !S_ISDIR(directory->status().stx_mode))
      return absl::AbortedError("a process changed it meanwhile; end that, and try again");
    ABX_TRY(Fill(*directory, path + '/', now, &wanted.id));
    return directory->SetMode(wanted.mode);
  }

  absl::Status RemoveDirectory(int parent, const std::string& path, const SavedEntry& now) {
    ABX_LET(std::optional<HeldFile> directory, HeldFile::At(parent, now.name));
    if (!directory || !S_ISDIR(directory->status().stx_mode)) return absl::OkStatus();
    ABX_TRY(Fill(*directory, path + '/', &now.id, nullptr));
    // A savepoint has no pipes or sockets.
    for (const std::string& name : ListDirectory(directory->fd(), ".").value_or(Strings())) {
      if (struct stat status{};
          fstatat(directory->fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
          (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        unlinkat(directory->fd(), name.c_str(), 0);
    }
    return Unlink(parent, now.name, AT_REMOVEDIR);
  }

  // It appears whole, and a program that has the old file open keeps that.
  absl::Status Replace(int parent, const SavedEntry& wanted) {
    if (temporary_.empty()) {
      ABX_LET(temporary_, NewScratchPath(""));
    }
    absl::Status status = Create(parent, wanted);
    if (status.ok() && renameat(parent, temporary_.c_str(), parent, wanted.name.c_str()) != 0)
      status = Errno("replace it");
    if (!status.ok()) unlinkat(parent, temporary_.c_str(), 0);
    return status;
  }

  absl::Status Create(int parent, const SavedEntry& wanted) const {
    if (wanted.kind == SavedKind::kLink) {
      ABX_LET(const std::string target, objects_.Read(wanted.id));
      return symlinkat(target.c_str(), parent, temporary_.c_str()) == 0 ? absl::OkStatus()
                                                                        : Errno("create it");
    }
    // Contents are stored once, so a small savepoint can stand for any amount.
    if (struct statvfs space{};
        wanted.size > 0 && fstatvfs(parent, &space) == 0 &&
        space.f_bavail * space.f_frsize <
            wanted.size + std::min(kRoomForJournal, space.f_blocks * space.f_frsize / 4))
      return absl::ResourceExhaustedError("the disk is nearly full; make room, and try again");
    const UniqueFd file(
        openat(parent, temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return Errno("create it");
    ABX_TRY(objects_.Stream(
        wanted.id, [&file](std::string_view piece) { return WriteAll(file.get(), piece, "it"); }));
    const std::array times = {timespec{0, UTIME_OMIT},
                              absl::ToTimespec(absl::FromUnixNanos(wanted.modified))};
    return fchmod(file.get(), wanted.mode) == 0 && futimens(file.get(), times.data()) == 0
               ? absl::OkStatus()
               : Errno("create it");
  }

  const ObjectFile& objects_;
  fs::path temporary_;
};

absl::StatusOr<Strings> RestoreFrom(int root, const ObjectFile& objects, const Hash* now,
                                    const Hash& wanted) {
  ABX_LET(std::optional<HeldFile> top, HeldFile::At(root, ""));
  TreeRestorer restorer(objects);
  if (top) ABX_TRY(restorer.Fill(*top, "", now, &wanted));
  ABX_TRY(restorer.failure);
  return std::move(restorer.retimed);
}

}  // namespace

absl::StatusOr<Strings> RestoreTree(int root, const ObjectFile& objects, const Hash& now,
                                    const Hash& wanted) {
  return RestoreFrom(root, objects, &now, wanted);
}

absl::Status WriteSavedTree(const ObjectFile& objects, const Hash& id, const fs::path& into) {
  ABX_LET(const UniqueFd root, OpenFile(into, O_PATH | O_DIRECTORY));
  return RestoreFrom(root.get(), objects, nullptr, id).status();
}

}  // namespace agentbox
