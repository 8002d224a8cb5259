#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "base/files.h"

struct MDB_env;
struct MDB_txn;

namespace agentbox {

// One LMDB transaction over keys in byte order, and values up to 64 MiB. What it returns is valid
// until it ends or writes. The first failure is kept and fails the whole transaction, so single
// calls need no checking.
class Transaction {
 public:
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  std::optional<std::string_view> Get(std::string_view key);
  void Put(std::string_view key, std::string_view value);
  void Erase(std::string_view key);
  // Visits the keys that start with `prefix`, from `first` on, until `visit` returns false.
  void Scan(std::string_view prefix, std::string_view first, const Visitor& visit);

 private:
  friend class Database;
  void Note(int result);
  bool Plausible(size_t size);

  MDB_txn* txn_ = nullptr;
  unsigned table_ = 0;
  int error_ = 0;
};

// A durable key-value store in a directory. Threads and processes may share it.
class Database {
 public:
  using Body = std::function<absl::Status(Transaction&)>;

  // LMDB's locks break if a process opens one file twice, so callers share one handle.
  static absl::StatusOr<std::shared_ptr<Database>> Open(const fs::path& directory);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // `body` must not start another transaction. Write runs it again after growing the map, and
  // returns once the commit is on disk.
  absl::Status Read(const Body& body) { return Run(body, /*write=*/false); }
  absl::Status Write(const Body& body) { return Run(body, /*write=*/true); }
  // As Write, but threads that call at once share a commit. `body` may run on another of them.
  absl::Status WriteJointly(const Body& body);

  // Marks a new database, under the key "format". FailedPrecondition if it has another mark.
  absl::Status RequireFormat(std::string_view wanted);

  // Writes a compact snapshot into an existing, empty directory, while others go on writing.
  absl::Status CopyTo(const fs::path& directory);

  // Whether this thread is inside LMDB or reading its map. Safe in a signal handler.
  static bool InUseOnThisThread();

 private:
  struct Joint {
    const Body* body;
    absl::Status status = {};
    bool done = false;
  };

  explicit Database(fs::path directory);
  ~Database();

  absl::Status Start();
  absl::Status Run(const Body& body, bool write);
  int Attempt(const Body& body, bool write, absl::Status& status);
  int CheckLength(int fd);
  int Remap(bool grow);
  absl::Status Error(int code, std::string_view action) const;

  fs::path directory_;
  pid_t owner_;
  MDB_env* env_ = nullptr;
  std::shared_mutex map_mutex_;  // Shared by transactions; remapping needs none to be open.
  int unmapped_ = 0;             // Why a remapping failed, which leaves no map at all.
  std::mutex joint_mutex_;
  std::condition_variable committed_;
  std::vector<Joint*> waiting_;
  bool committing_ = false;
};

// A number as a key that sorts in numeric order.
std::string OrderedKey(uint64_t number);
uint64_t FromOrderedKey(std::string_view key);

}  // namespace agentbox
