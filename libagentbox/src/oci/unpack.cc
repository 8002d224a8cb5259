#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/crypto.h"
#include "oci/layer.h"
#include "oci/libarchive.h"

namespace agentbox {
namespace {

// What even an empty entry counts as, so that their number is limited too.
constexpr uint64_t kEntryBytes = 4096;
constexpr ptrdiff_t kMaxNameDepth = 128;

absl::StatusOr<fs::path> NameInRoot(const char* given) {
  fs::path name;
  for (const std::string_view part : Fields(given == nullptr ? "" : given, '/')) {
    if (part == "..") return Refused("its entry ", given, " leaves the root");
    if (part != ".") name /= part;
  }
  return name;
}

// A path to an entry of an open directory.
fs::path EntryOf(const UniqueFd& directory, const fs::path& name) {
  return Cat("/proc/thread-self/fd/", directory.get(), '/', name);
}

class Unpacker {
 public:
  Unpacker(const LibArchive& lib, UniqueFd file, UniqueFd root, uint64_t& room)
      : lib_(lib),
        file_(std::move(file)),
        root_(std::move(root)),
        room_(room),
        in_(lib.archive_read_new(), lib.archive_free) {}

  absl::StatusOr<std::string> Unpack() {
    lib_.archive_read_support_filter_gzip(in_.get());
    lib_.archive_read_support_filter_zstd(in_.get());
    lib_.archive_read_support_format_empty(in_.get());
    lib_.archive_read_support_format_tar(in_.get());
    const auto read = [](archive*, void* data, const void** bytes) {
      *bytes = static_cast<Unpacker*>(data)->input_.data();
      return static_cast<Unpacker*>(data)->Read();
    };
    if (lib_.archive_read_open(in_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK)
      return Damaged(lib_.Complaint(in_.get()));
    archive_entry* entry = nullptr;
    for (int result = 0;
         (result = lib_.archive_read_next_header(in_.get(), &entry)) != ARCHIVE_EOF;) {
      if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return Damaged(lib_.Complaint(in_.get()));
      ABX_TRY(Take(entry));
    }
    while (Read() > 0) continue;
    return "sha256:" + digest_.FinishHex();
  }

 private:
  la_ssize_t Read() {
    const absl::StatusOr<std::string_view> piece = ReadSome(file_.get(), input_, "a layer");
    if (!piece.ok()) return -1;
    digest_.Update(*piece);
    return static_cast<la_ssize_t>(piece->size());
  }

  absl::Status Charge(uint64_t size) {
    if (size > room_ || room_ - size < kEntryBytes)
      return TooLarge("the image is larger than the limit of 64 GiB");
    room_ -= size + kEntryBytes;
    return absl::OkStatus();
  }

  absl::StatusOr<UniqueFd> Directory(const fs::path& path) {
    if (UniqueFd found = OpenInRoot(root_.get(), path, O_PATH | O_DIRECTORY)) return found;
    if (errno != ENOENT || path.empty()) return Errno("open ", path);
    ABX_LET(const UniqueFd parent, Directory(path.parent_path()));
    ABX_TRY(Charge(0));
    if (mkdirat(parent.get(), path.filename().c_str(), 0755) != 0)
      return errno == EEXIST ? Refused("its link ", path, " leaves the root")
                             : Errno("create ", path);
    UniqueFd made = OpenInRoot(root_.get(), path, O_PATH | O_DIRECTORY);
    if (!made) return Errno("open ", path);
    return made;
  }

  // A whiteout hides only what lower layers put there.
  absl::Status WhiteOut(const fs::path& path, const UniqueFd& parent, std::string_view name) {
    if (name.empty() || name == "." || name == "..")
      return Refused("a whiteout in ", path, " leaves the root");
    Strings names = {Cat(name)};
    if (name == ".wh..opq") {
      ABX_LET(names, ListDirectory(parent.get(), "."));
    }
    for (const std::string& each : names) {
      const UniqueFd below(
          openat(parent.get(), each.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (!ours_.contains(path / each)) {
        ABX_TRY(RemoveTree(EntryOf(parent, each)));
      } else if (below) {
        ABX_TRY(WhiteOut(path / each, below, ".wh..opq"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Take(archive_entry* entry) {
    ABX_LET(const fs::path path, NameInRoot(lib_.archive_entry_pathname(entry)));
    if (path.empty()) return absl::OkStatus();
    if (path.native().size() >= PATH_MAX || std::distance(path.begin(), path.end()) > kMaxNameDepth)
      return TooLarge("a name in it is over the limit of 4095 bytes or 128 levels");
    ABX_TRY(Charge(static_cast<uint64_t>(lib_.archive_entry_size(entry))));
    ABX_LET(const UniqueFd parent, Directory(path.parent_path()));
    const std::string name = path.filename();
    if (name.starts_with(".wh.")) return WhiteOut(path.parent_path(), parent, name.substr(4));
    for (fs::path above = path; !above.empty() && ours_.insert(above).second;)
      above = above.parent_path();

    const mode_t mode = lib_.archive_entry_mode(entry);
    if (struct stat old{}; fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0) {
      if (S_ISDIR(old.st_mode) && S_ISDIR(mode)) return absl::OkStatus();
      ABX_TRY(RemoveTree(EntryOf(parent, name)));
    }
    int result = 0;
    if (const char* other = lib_.archive_entry_hardlink(entry)) {
      ABX_LET(const fs::path target, NameInRoot(other));
      const UniqueFd from = OpenInRoot(root_.get(), target.parent_path(), O_PATH | O_DIRECTORY);
      if (linkat(from.get(), target.filename().c_str(), parent.get(), name.c_str(), 0) != 0)
        return Refused("its entry ", path, " is a hard link to ", other,
                       ", which it does not hold");
    } else if (const char* target = lib_.archive_entry_symlink(entry)) {
      result = symlinkat(target, parent.get(), name.c_str());
    } else if (S_ISDIR(mode)) {
      result = mkdirat(parent.get(), name.c_str(), 0755);
    } else if (S_ISREG(mode)) {
      return WriteFile(entry, parent, path);
    }
    return result == 0 ? absl::OkStatus() : Errno("create ", path);
  }

  absl::Status WriteFile(archive_entry* entry, const UniqueFd& parent, const fs::path& path) {
    const UniqueFd out(openat(parent.get(), path.filename().c_str(),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              (lib_.archive_entry_mode(entry) & 0755) | 0400));
    if (!out) return Errno("create ", path);
    for (la_ssize_t size = 0;
         (size = lib_.archive_read_data(in_.get(), output_.data(), output_.size())) != 0;) {
      if (size < 0) return Damaged(lib_.Complaint(in_.get()));
      ABX_TRY(WriteAll(out.get(), {output_.data(), static_cast<size_t>(size)}, path.native()));
    }
    // Caches such as Python's depend on it.
    const timespec time{.tv_sec = lib_.archive_entry_mtime(entry), .tv_nsec = 0};
    futimens(out.get(), std::array{time, time}.data());
    return absl::OkStatus();
  }

  const LibArchive& lib_;
  UniqueFd file_;
  UniqueFd root_;
  uint64_t& room_;
  Sha256 digest_;
  std::set<std::string> ours_;
  std::vector<char> input_ = std::vector<char>(size_t{256} << 10);
  std::vector<char> output_ = std::vector<char>(size_t{256} << 10);
  std::unique_ptr<archive, int (*)(archive*)> in_;
};

}  // namespace

UniqueFd OpenInRoot(int root, const fs::path& path, int flags) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC),
               .mode = 0,
               .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  const char* name = path.empty() ? "." : path.c_str();
  int fd = -1;
  // The kernel gives up if anything on the machine is renamed or mounted meanwhile.
  do {
    fd = static_cast<int>(syscall(SYS_openat2, root, name, &how, sizeof how));
  } while (fd < 0 && (errno == EAGAIN || errno == EINTR));
  return UniqueFd(fd);
}

absl::StatusOr<std::string> UnpackLayer(const fs::path& file, const fs::path& root,
                                        uint64_t& room) {
  ABX_LET(const LibArchive* lib, LibArchive::Load());
  ABX_LET(UniqueFd in, OpenRegularFile(file, room));
  ABX_LET(UniqueFd directory, OpenFile(root, O_PATH | O_DIRECTORY));
  return Unpacker(*lib, std::move(in), std::move(directory), room).Unpack();
}

}  // namespace agentbox
