#include "base/fd.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

namespace agentbox {

void UniqueFd::Reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

absl::StatusOr<Pipe> Pipe::Create() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Errno("make a pipe");
  return Pipe{.read = UniqueFd(ends[0]), .write = UniqueFd(ends[1])};
}

absl::StatusOr<Flag> Flag::Create() {
  UniqueFd fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!fd) return Errno("make an event descriptor");
  return Flag(std::move(fd));
}

void Flag::Raise() const { eventfd_write(fd_.get(), 1); }

void Flag::Lower() const {
  eventfd_t count = 0;
  eventfd_read(fd_.get(), &count);
}

absl::StatusOr<std::string_view> ReadSome(int fd, std::span<char> buffer, std::string_view name) {
  const ssize_t size = Retry([&] { return read(fd, buffer.data(), buffer.size()); });
  if (size < 0) return Errno("read ", name);
  return std::string_view(buffer.data(), static_cast<size_t>(size));
}

absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes, std::string_view name) {
  std::string contents;
  std::array<char, 16384> buffer;
  while (true) {
    ABX_LET(const std::string_view piece, ReadSome(fd, buffer, name));
    if (piece.empty()) return contents;
    contents += piece;
    if (contents.size() > max_bytes) {
      constexpr size_t kMiB = size_t{1} << 20;
      return TooLarge(
          name, " is larger than the limit of ",
          max_bytes % kMiB == 0 ? Cat(max_bytes / kMiB, " MiB") : Cat(max_bytes, " bytes"));
    }
  }
}

absl::Status WriteAll(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t size = Retry([&] { return write(fd, bytes.data(), bytes.size()); });
    if (size < 0) return Errno("write ", name);
    bytes.remove_prefix(static_cast<size_t>(size));
  }
  return absl::OkStatus();
}

absl::StatusOr<UniqueFd> MemoryFile(std::string_view contents) {
  UniqueFd fd(memfd_create("agentbox", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd) return Errno("make a file in memory");
  ABX_TRY(WriteAll(fd.get(), contents, "a file in memory"));
  constexpr int kSeals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
  if (fcntl(fd.get(), F_ADD_SEALS, kSeals) != 0 || lseek(fd.get(), 0, SEEK_SET) != 0) {
    return Errno("seal a file in memory");
  }
  return fd;
}

UniqueFd Duplicate(int fd) { return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 3)); }

void SetNonBlocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

}  // namespace agentbox
