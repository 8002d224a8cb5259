#pragma once

#include "base/files.h"

namespace agentbox {

// An image, unpacked.
struct Root {
  // Whether a box in it would find `program`, which is a name or an absolute path.
  bool Has(const std::string& program) const;

  fs::path directory;
  std::string digest;
  std::map<std::string, std::string> env;
};

// Unpacked images, by their digests. Any number of processes may share it.
class RootStore {
 public:
  explicit RootStore(fs::path directory) : directory_(std::move(directory)) {}

  // Unpacks an OCI layout or copies a root directory, unless that has been done. The digest of a
  // directory is that of its files as one layer.
  absl::StatusOr<Root> Add(const fs::path& image) const;
  absl::StatusOr<Root> Find(const std::string& digest) const;

 private:
  absl::StatusOr<Root> AddDirectory(const fs::path& image, const fs::path& staging) const;
  absl::StatusOr<Root> Keep(const fs::path& staging, const std::string& digest,
                            const Strings& env) const;

  fs::path directory_;
};

}  // namespace agentbox
