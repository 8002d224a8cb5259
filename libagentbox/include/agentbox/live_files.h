#pragma once

// The files of a live session, as its sandbox sees them.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/journal.h"

namespace agentbox {

class KeeperClient;

struct FileInfo {
  enum class Kind { kFile, kDirectory, kLink, kOther };

  std::string name;
  Kind kind = Kind::kFile;
  uint64_t size = 0;
  uint32_t mode = 0;  // The permission bits.
  absl::Time modified;
  std::string target;  // What a link holds.
};

struct FileEvent {
  // A rename is a removal and a creation. kMissed means that changes were lost, so look again.
  enum class Kind { kCreated, kModified, kRemoved, kMissed };

  Kind kind = Kind::kCreated;
  std::string path;  // Relative to the directory that is watched.
};

struct WriteOptions {
  bool append = false;
  std::optional<uint32_t> mode = {};  // By default a file keeps its own.
};

// Gives the next piece of a stream, which must stay valid until the next call. An empty piece is
// the end.
using PieceReader = std::function<absl::StatusOr<std::string_view>()>;

// The errno behind a failed file operation, or 0 if it had another cause.
AGENTBOX_EXPORT int ErrnoOf(const absl::Status& status);

// A watch on a directory and all beneath it. It ends when this is destroyed.
class AGENTBOX_EXPORT FileWatcher {
 public:
  FileWatcher(FileWatcher&& other) noexcept = default;
  FileWatcher& operator=(FileWatcher&& other) = delete;
  ~FileWatcher();

  // What has happened since the last call; empty if nothing does within `patience`.
  absl::StatusOr<std::vector<FileEvent>> Next(absl::Duration patience) const;

 private:
  friend class LiveFiles;
  FileWatcher(std::shared_ptr<KeeperClient> client, uint64_t id);

  std::shared_ptr<KeeperClient> client_;
  uint64_t id_;
};

// A handle: cheap to copy and safe on any thread. A process of the sandbox does each operation, so
// a path or a link leads only where a command's would. A relative path starts where work does, and
// is InvalidArgument if it climbs out of the workspace. Reads and changes are on the record.
class AGENTBOX_EXPORT LiveFiles {
 public:
  // The exact bytes of a regular file. PermissionDenied if it holds a granted secret, unless
  // `allow_secrets` is set; `out` then has had only what comes before that. The first gives
  // OutOfRange past 1 GiB.
  absl::StatusOr<std::string> Read(const std::filesystem::path& path,
                                   bool allow_secrets = false) const;
  absl::Status ReadTo(const std::filesystem::path& path, const Writer& out,
                      bool allow_secrets = false) const;
  // Missing directories are made.
  absl::Status Write(const std::filesystem::path& path, std::string_view bytes,
                     const WriteOptions& options = {}) const;
  absl::Status WriteFrom(const std::filesystem::path& path, const PieceReader& in,
                         const WriteOptions& options = {}) const;

  // Sorted by name. Links are not followed.
  absl::StatusOr<std::vector<FileInfo>> List(const std::filesystem::path& path = ".") const;
  absl::StatusOr<FileInfo> Stat(const std::filesystem::path& path, bool follow_link = true) const;
  // A file, a link or an empty directory; with `recursive`, any directory.
  absl::Status Remove(const std::filesystem::path& path, bool recursive = false) const;
  absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to) const;
  // With its parents. One that is there already is no error.
  absl::Status MakeDirectory(const std::filesystem::path& path) const;
  absl::Status MakeLink(const std::filesystem::path& path, const std::string& target) const;
  // At most 64 at a time.
  absl::StatusOr<FileWatcher> Watch(const std::filesystem::path& path = ".") const;

  // Each copies a file or a tree, with links as links, and returns the paths that it left out:
  // pipes, sockets and devices. Upload adds to a directory that is there. Download needs a new path
  // or an empty directory, and also leaves out links that lead out of the tree, and each .git,
  // whose settings the host's git would run.
  absl::StatusOr<std::vector<std::string>> Upload(const std::filesystem::path& on_host,
                                                  const std::filesystem::path& path) const;
  absl::StatusOr<std::vector<std::string>> Download(const std::filesystem::path& path,
                                                    const std::filesystem::path& on_host,
                                                    bool allow_secrets = false) const;

 private:
  friend class LiveSession;
  explicit LiveFiles(std::shared_ptr<KeeperClient> client);

  std::shared_ptr<KeeperClient> client_;
};

}  // namespace agentbox
