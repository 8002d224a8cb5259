#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/trees.h"

namespace agentbox {
namespace {

absl::Status WriteAtomically(const fs::path& path, std::string_view contents, mode_t mode,
                             bool replace) {
  ABX_LET(AtomicFile file, AtomicFile::Create(path, mode));
  ABX_TRY(file.Write(contents));
  return file.Commit(replace);
}

UniqueFd OpenDirectoryAt(int parent, const char* name) {
  return UniqueFd(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Unlinks all but the directories in `directory`, and returns those.
absl::StatusOr<Strings> UnlinkFiles(int directory) {
  ABX_LET(Strings names, ListDirectory(directory, "."));
  std::erase_if(names, [directory](const std::string& name) {
    return unlinkat(directory, name.c_str(), 0) == 0;
  });
  return names;
}

fs::path XdgDirectory(const std::string& variable, const char* in_home) {
  if (const fs::path base = GetEnv(variable); base.is_absolute()) return base / "agentbox";
  const fs::path home = HomeDirectory();
  return home.empty() ? home : home / in_home / "agentbox";
}

}  // namespace

absl::StatusOr<UniqueFd> OpenFile(const fs::path& path, int flags, mode_t mode) {
  UniqueFd fd(Retry([&] { return open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode); }));
  if (!fd) return Errno("open ", path);
  return fd;
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t max_bytes) {
  ABX_LET(const UniqueFd fd, OpenFile(path, O_RDONLY));
  return ReadAll(fd.get(), max_bytes, path.native());
}

absl::Status StreamFile(const fs::path& path, const ByteSink& sink) {
  ABX_LET(const UniqueFd fd, OpenFile(path, O_RDONLY));
  std::vector<char> buffer(size_t{192} << 10);
  while (true) {
    ABX_LET(const std::string_view piece, ReadSome(fd.get(), buffer, path.native()));
    if (piece.empty()) return absl::OkStatus();
    ABX_TRY(sink(piece));
  }
}

AtomicFile::AtomicFile(fs::path path, fs::path temporary, UniqueFd fd)
    : path_(std::move(path)), temporary_(std::move(temporary)), fd_(std::move(fd)) {}

absl::StatusOr<UniqueFd> OpenRegularFile(const fs::path& path, uint64_t max_bytes) {
  ABX_LET(UniqueFd file, OpenFile(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return Invalid(path, " is not a regular file");
  if (static_cast<uint64_t>(status.st_size) > max_bytes)
    return TooLarge(path, " is larger than the limit of ", max_bytes, " bytes");
  return file;
}

absl::StatusOr<std::string> ReadRegularFile(const fs::path& path, size_t max_bytes) {
  ABX_LET(const UniqueFd file, OpenRegularFile(path, max_bytes));
  return ReadAll(file.get(), max_bytes, path.native());
}

absl::StatusOr<std::string> HashOfFile(const fs::path& path) {
  Sha256 hash;
  ABX_TRY(StreamFile(path, [&hash](std::string_view piece) {
    hash.Update(piece);
    return absl::OkStatus();
  }));
  return hash.FinishHex();
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const fs::path& path, mode_t mode) {
  ABX_LET(fs::path temporary, NewScratchPath(path.parent_path()));
  UniqueFd fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!fd) return Errno("create ", path);
  return AtomicFile(path, std::move(temporary), std::move(fd));
}

AtomicFile::~AtomicFile() {
  if (fd_) unlink(temporary_.c_str());
}

absl::Status AtomicFile::Write(std::string_view bytes) {
  return WriteAll(fd_.get(), bytes, path_.native());
}

absl::Status AtomicFile::Commit(bool replace) {
  if (fsync(fd_.get()) != 0) return Errno("write ", path_);
  const char* from = temporary_.c_str();
  int result = renameat2(AT_FDCWD, from, AT_FDCWD, path_.c_str(), replace ? 0 : RENAME_NOREPLACE);
  // Some filesystems lack RENAME_NOREPLACE; a hard link is exclusive too.
  if (result != 0 && errno == EINVAL && !replace) result = link(from, path_.c_str());
  if (result != 0) return Errno("create ", path_);
  // A new name survives a crash only once its directory is synced.
  ABX_LET(const UniqueFd directory, OpenFile(path_.parent_path() / ".", O_RDONLY));
  if (fsync(directory.get()) != 0 && errno != EINVAL) return Errno("write ", path_);
  return absl::OkStatus();
}

absl::Status ReplaceFile(const fs::path& path, std::string_view contents, mode_t mode) {
  return WriteAtomically(path, contents, mode, /*replace=*/true);
}

absl::Status CreateFile(const fs::path& path, std::string_view contents, mode_t mode) {
  return WriteAtomically(path, contents, mode, /*replace=*/false);
}

absl::Status WriteScratchFile(const fs::path& path, std::string_view contents) {
  ABX_LET(const UniqueFd fd, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  return WriteAll(fd.get(), contents, path.native());
}

absl::Status MakePrivateDirectories(const fs::path& path) {
  if (IsDirectory(path)) return absl::OkStatus();
  if (path.has_parent_path() && path.parent_path() != path) {
    ABX_TRY(MakePrivateDirectories(path.parent_path()));
  }
  if (mkdir(path.c_str(), 0700) == 0) return absl::OkStatus();
  const int error = errno;
  if (IsDirectory(path)) return absl::OkStatus();
  return SystemError(error == EEXIST ? ENOTDIR : error, Cat("make the directory ", path));
}

absl::StatusOr<Strings> ListDirectory(int parent, const fs::path& name) {
  const int fd = openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return Errno("list ", name);
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(fdopendir(fd), closedir);
  if (!directory) {
    const UniqueFd unowned(fd);
    return Errno("list ", name);
  }
  Strings names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view entry_name = entry->d_name;
    if (entry_name != "." && entry_name != "..") names.emplace_back(entry_name);
  }
  std::ranges::sort(names);
  return names;
}

Strings NamesIn(const fs::path& directory) {
  return ListDirectory(AT_FDCWD, directory).value_or(Strings());
}

absl::Status RemoveTree(const fs::path& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  // One descriptor, moved up and down, serves a tree of any depth. Each level lists the
  // directories still to remove; the last of them is the one being emptied.
  ABX_LET(UniqueFd here, OpenFile(path.parent_path() / ".", O_RDONLY));
  std::vector<Strings> levels = {{path.filename()}};
  while (!levels.front().empty()) {
    if (levels.back().empty()) {
      levels.pop_back();
      here = OpenDirectoryAt(here.get(), "..");
      if (unlinkat(here.get(), levels.back().back().c_str(), AT_REMOVEDIR) != 0) {
        return Errno("remove ", path);
      }
      levels.back().pop_back();
      continue;
    }
    const char* name = levels.back().back().c_str();
    fchmodat(here.get(), name, 0700, AT_SYMLINK_NOFOLLOW);
    UniqueFd below = OpenDirectoryAt(here.get(), name);
    if (!below) return Errno("remove ", path);
    here = std::move(below);
    ABX_LET(Strings directories, UnlinkFiles(here.get()));
    levels.push_back(std::move(directories));
  }
  return absl::OkStatus();
}

absl::Status MoveFile(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Errno("create ", to);
}

bool Exists(const fs::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

bool IsDirectory(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

absl::StatusOr<fs::path> RealPath(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) return SystemError(error.value(), Cat("find ", path));
  return real;
}

fs::path ResolveExisting(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  fs::path real = fs::weakly_canonical(absolute, error);
  if (error) real = absolute.lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

bool IsWithin(const fs::path& path, const fs::path& root) {
  return std::ranges::mismatch(root, path).in1 == root.end();
}

fs::path HomeDirectory() {
  if (std::string home = GetEnv("HOME"); home.starts_with('/')) return home;
  return AccountsHome();
}

fs::path AccountsHome() {
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &account, buffer.data(), buffer.size(), &found);
  return found == nullptr ? "" : found->pw_dir;
}

fs::path DefaultStateDirectory() {
  const std::string chosen = GetEnv("AGENTBOX_STATE");
  return chosen.empty() ? XdgDirectory("XDG_STATE_HOME", ".local/state") : fs::path(chosen);
}

fs::path ConfigDirectory() { return XdgDirectory("XDG_CONFIG_HOME", ".config"); }

absl::StatusOr<UniqueFd> LockFile(const fs::path& path) {
  ABX_LET(UniqueFd file, OpenFile(path, O_WRONLY | O_CREAT));
  if (Retry([&] { return flock(file.get(), LOCK_EX); }) != 0) return Errno("lock ", path);
  return file;
}

absl::StatusOr<UniqueFd> TryLockFile(const fs::path& path) {
  ABX_LET(UniqueFd file, OpenFile(path, O_WRONLY | O_CREAT));
  if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) return Errno("lock ", path);
  return UniqueFd();
}

}  // namespace agentbox
