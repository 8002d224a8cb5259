// A file worker: a process of the box that reads and writes for the library.

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "box/file_protocol.h"
#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

using protocol::FileOp;
using protocol::FilePart;
using protocol::FileSocket;
using protocol::kFilePieceBytes;

// Each function here returns an errno, or 0.

int ErrorOf(int result) { return result == 0 ? 0 : errno; }

int MakeDirectories(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0) return 0;
  if (const size_t slash = path.rfind('/'); errno == ENOENT && slash != 0) {
    if (const int error = MakeDirectories(path.substr(0, slash)); error != 0) return error;
    if (mkdir(path.c_str(), 0777) == 0) return 0;
  }
  const int error = errno;
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) ? 0 : error;
}

// A pipe or a device is refused, since it might never end.
int OpenRegular(const std::string& path, int flags, int& fd) {
  const auto attempt = [&] { return open(path.c_str(), flags | O_NONBLOCK | O_NOCTTY, 0666); };
  fd = attempt();
  if (fd < 0 && errno == ENOENT && (flags & O_CREAT) != 0) {
    if (const int error = MakeDirectories(path.substr(0, path.rfind('/') + 1)); error != 0)
      return error;
    fd = attempt();
  }
  struct stat status{};
  if (fd < 0 || fstat(fd, &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  return S_ISREG(status.st_mode) ? 0 : ENXIO;
}

// Each of these leaves the last part of its answer in `out`.
void Overflow(const FileSocket& library, std::string& out) {
  if (out.size() < kFilePieceBytes) return;
  if (!library.Send(FilePart{.more = true}, out)) _exit(0);
  out.clear();
}

int Read(const FileSocket& library, const std::string& path, std::string& out) {
  int fd = -1;
  int error = OpenRegular(path, O_RDONLY, fd);
  std::array<char, kFilePieceBytes> buffer;
  for (ssize_t size = 1; error == 0 && size > 0; Overflow(library, out)) {
    size = read(fd, buffer.data(), buffer.size() - out.size());
    if (size < 0) error = errno;
    if (size > 0) out.append(buffer.data(), static_cast<size_t>(size));
  }
  close(fd);
  return error;
}

int Write(FileSocket& library, const protocol::FileRequest& request, const std::string& path) {
  int fd = -1;
  int error = OpenRegular(path, O_WRONLY | O_CREAT | (request.flag ? O_APPEND : O_TRUNC), fd);
  if (error == 0 && request.mode >= 0)
    error = ErrorOf(fchmod(fd, static_cast<mode_t>(request.mode)));
  for (FilePart part{.more = true}; part.more;) {
    std::string_view bytes;
    if (!library.Receive(part, bytes)) _exit(0);
    while (error == 0 && !bytes.empty()) {
      const ssize_t size = write(fd, bytes.data(), bytes.size());
      if (size < 0) error = errno;
      if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
    }
  }
  close(fd);
  return error;
}

int Describe(int directory, const char* name, bool follow, std::string& out) {
  struct stat status{};
  if (fstatat(directory, name, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0) return errno;
  std::array<char, PATH_MAX> target{};
  if (S_ISLNK(status.st_mode) && readlinkat(directory, name, target.data(), target.size() - 1) < 0)
    return errno;
  const protocol::FileFacts facts{static_cast<uint64_t>(status.st_size),
                                  (status.st_mtim.tv_sec * 1000000000) + status.st_mtim.tv_nsec,
                                  status.st_mode};
  out += protocol::Framed(facts, std::string(name) + '\0' + target.data() + '\0');
  return 0;
}

int List(const FileSocket& library, const std::string& path, std::string& out) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return errno;
  int error = 0;
  for (const dirent* entry = nullptr; error == 0 && (entry = readdir(directory)) != nullptr;) {
    if (const std::string_view name = entry->d_name; name == "." || name == "..") continue;
    error = Describe(dirfd(directory), entry->d_name, /*follow=*/false, out);
    // It has gone, or is no longer a link.
    if (error == ENOENT || error == EINVAL) error = 0;
    Overflow(library, out);
  }
  closedir(directory);
  return error;
}

int RemoveAll(const std::string& path) {
  const auto take = [](const char* name, const struct stat* /*status*/, int /*type*/, FTW* /*at*/) {
    return ErrorOf(std::remove(name));
  };
  const int result = nftw(path.c_str(), take, 32, FTW_DEPTH | FTW_PHYS);
  return result < 0 ? errno : result;
}

int Carry(FileSocket& library, const protocol::FileRequest& request, const std::string& path,
          const std::string& other, std::string& out) {
  switch (request.op) {
    case FileOp::kRead:
      return Read(library, path, out);
    case FileOp::kWrite:
      return Write(library, request, path);
    case FileOp::kList:
      return List(library, path, out);
    case FileOp::kStat:
      return Describe(AT_FDCWD, path.c_str(), request.flag, out);
    case FileOp::kRemove:
      return request.flag ? RemoveAll(path) : ErrorOf(std::remove(path.c_str()));
    case FileOp::kRename:
      return ErrorOf(std::rename(path.c_str(), other.c_str()));
    case FileOp::kMakeDirectory:
      return MakeDirectories(path);
    case FileOp::kLink:
      return ErrorOf(symlink(other.c_str(), path.c_str()));
    case FileOp::kWatch:
      break;
  }
  return WatchFiles(path);
}

}  // namespace

void ServeFiles() {
  FileSocket library(protocol::kControlFd);
  protocol::FileRequest request;
  for (std::string_view names; library.Receive(request, names);) {
    const std::string path = protocol::TakeText(names);
    const std::string other = protocol::TakeText(names);
    std::string out;
    const int error = Carry(library, request, path, other, out);
    library.Send(FilePart{.error = error}, out);
  }
  _exit(0);
}

}  // namespace agentbox::helper
