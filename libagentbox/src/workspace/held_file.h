#pragma once

#include <sys/stat.h>

#include "base/files.h"

namespace agentbox {

// An entry of a directory that a running box can change. Whatever becomes of its name, this stays
// the same file, and is never what a link leads to.
class HeldFile {
 public:
  // Nothing if there is none. An empty name means `directory` itself.
  static absl::StatusOr<std::optional<HeldFile>> At(int directory, const std::string& name);
  HeldFile(HeldFile&&) = default;
  HeldFile& operator=(HeldFile&&) = delete;
  ~HeldFile();

  // For the *at calls.
  int fd() const { return fd_.get(); }
  const struct statx& status() const { return status_; }
  bool is_mount() const { return (status_.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0; }

  // Gives its owner those rights, if it lacks them, for as long as this lives.
  void Unlock(mode_t rights);
  // The rest are only for a regular file or a directory.
  absl::StatusOr<UniqueFd> OpenToRead() const;
  absl::Status SetMode(mode_t mode);
  absl::Status SetModified(int64_t nanoseconds) const;

 private:
  explicit HeldFile(UniqueFd fd) : fd_(std::move(fd)) {}
  std::string Path() const { return Cat("/proc/thread-self/fd/", fd()); }

  UniqueFd fd_;
  struct statx status_{};
  bool unlocked_ = false;
};

int64_t Nanoseconds(const statx_timestamp& time);

}  // namespace agentbox
