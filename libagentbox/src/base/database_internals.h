#pragma once

// What only Database's own code uses.

#include <fcntl.h>

#include <cstddef>

#include "base/database.h"

namespace agentbox {

inline constexpr std::string_view kScrubsKey = "~";

// Marks this thread for Database::InUseOnThisThread.
class MapAccess {
 public:
  MapAccess() { ++depth_; }
  MapAccess(const MapAccess&) = delete;
  MapAccess& operator=(const MapAccess&) = delete;
  ~MapAccess() { --depth_; }

  static bool Any() { return depth_ > 0; }

 private:
  // A plain load must reach it from a signal handler, hence the model.
  __attribute__((tls_model("initial-exec"))) static inline thread_local int depth_ = 0;
};

// Who cannot write cannot join LMDB's table of readers, though others may be writing through
// another mount. So such readers and all writers take turns, by a lock on the data file.
class Database::FileLock {
 public:
  FileLock(Database& database, bool write)
      : database_(write || database.read_only_ ? &database : nullptr) {
    if (database_ == nullptr) return;
    const std::lock_guard lock(database_->file_lock_mutex_);
    if (database_->file_locks_++ == 0) Set(write ? F_WRLCK : F_RDLCK);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() {
    if (database_ == nullptr) return;
    const std::lock_guard lock(database_->file_lock_mutex_);
    if (--database_->file_locks_ == 0) Set(F_UNLCK);
  }

 private:
  // A filesystem without locks can have no writer, since LMDB needs them too.
  void Set(int type) const {
    struct flock whole{};
    whole.l_type = static_cast<int16_t>(type);
    Retry([&] { return fcntl(database_->fd_, F_SETLKW, &whole); });
  }

  Database* database_;
};

// An LMDB file as pages, for what LMDB has no call for. Nothing may commit meanwhile. Each returns
// 0, an errno value or one of LMDB's codes.

// Whether the file has every page of its latest commit. It does not touch the map.
int CheckPages(int fd, size_t page_bytes);

// Overwrites with zeros all that the latest commit does not use: free pages, and the spare room in
// the others. No reader may be on an earlier commit. Since no byte in use is written, it may be cut
// short at any point. It writes nothing to a file whose pages do not add up.
int ZeroUnusedBytes(int fd, size_t page_bytes);

}  // namespace agentbox
