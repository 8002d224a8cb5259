#pragma once

// Waiting for what another process does to files.

#include <sys/inotify.h>

#include "base/files.h"
#include "base/stop.h"

namespace agentbox {

// An inotify descriptor that does not block, and that closes at once. It is not valid if the user
// has none left.
class Inotify {
 public:
  Inotify() : fd_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}
  Inotify(Inotify&&) = default;
  Inotify& operator=(Inotify&&) = delete;
  ~Inotify();

  int get() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

// Make it before the first look at what it watches, so that no change falls in between. One that
// watches nothing only waits. One thread at a time.
class FileWatch {
 public:
  // `path` is a file, or a directory whose entries are watched.
  FileWatch& Add(const fs::path& path, uint32_t events = IN_CREATE | IN_MOVED_TO | IN_DELETE);

  // Returns once something may have changed since the last call, or `also` is readable. If a watch
  // could not be set, that is after a short while.
  absl::Status Await(const Deadline& deadline, int also = -1) const;

 private:
  std::optional<Inotify> inotify_;
  bool blind_ = false;
};

// As LockFile, but the wait can end.
absl::StatusOr<UniqueFd> LockFile(const fs::path& path, const Deadline& deadline);

}  // namespace agentbox
