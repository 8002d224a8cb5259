#include "workspace/held_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <absl/time/time.h>

namespace agentbox {

int64_t Nanoseconds(const statx_timestamp& time) {
  // A program can set a time that does not fit.
  constexpr int64_t kMostSeconds = 9000000000;
  return (std::clamp<int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds) * 1000000000) +
         time.tv_nsec;
}

absl::StatusOr<std::optional<HeldFile>> HeldFile::At(int directory, const std::string& name) {
  HeldFile file(name.empty()
                    ? Duplicate(directory)
                    : UniqueFd(openat(directory, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
  if (!file.fd_ && errno == ENOENT) return std::nullopt;
  if (!file.fd_ || statx(file.fd(), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &file.status_) != 0)
    return Errno("read ", name);
  return file;
}

HeldFile::~HeldFile() {
  if (fd_ && unlocked_) chmod(Path().c_str(), status_.stx_mode & 07777);
}

void HeldFile::Unlock(mode_t rights) {
  if ((status_.stx_mode & rights) == rights || geteuid() == 0) return;
  unlocked_ = chmod(Path().c_str(), (status_.stx_mode & 07777) | rights) == 0;
}

absl::StatusOr<UniqueFd> HeldFile::OpenToRead() const {
  // A box that holds a lease on it must not make us wait.
  return OpenFile(Path(), O_RDONLY | O_NONBLOCK);
}

absl::Status HeldFile::SetMode(mode_t mode) {
  if (!std::exchange(unlocked_, false) && (status_.stx_mode & 0777) == mode)
    return absl::OkStatus();
  return chmod(Path().c_str(), mode) == 0 ? absl::OkStatus() : Errno("set a mode");
}

absl::Status HeldFile::SetModified(int64_t nanoseconds) const {
  const std::array times = {timespec{0, UTIME_OMIT},
                            absl::ToTimespec(absl::FromUnixNanos(nanoseconds))};
  return utimensat(AT_FDCWD, Path().c_str(), times.data(), 0) == 0 ? absl::OkStatus()
                                                                   : Errno("set a time");
}

}  // namespace agentbox
