#pragma once

// Many of git's objects through one process.

#include "coverage/lines.h"
#include "workspace/tree.h"

namespace agentbox {

// Calls `visit` with each of `names` in turn, by its place. The contents are nothing if the object
// is missing, which leaves the facts empty, or is larger than `max_bytes`.
absl::Status ReadObjects(const Git& git, const Strings& names, uint64_t max_bytes,
                         const std::function<absl::Status(size_t, const ObjectFacts&,
                                                          std::optional<std::string>)>& visit);

struct FileLines {
  LineDigests lines = {};
  // It is binary, past 4 MiB or a submodule, and counts as one line, which is its id.
  bool opaque = false;
};

// The lines of files, each read once.
class LineReader {
 public:
  static constexpr size_t kMaxLines = size_t{16} << 20;

  explicit LineReader(Git git) : git_(std::move(git)) {}

  // Reads those that it does not have. OutOfRange past kMaxLines in all.
  absl::Status Load(const std::vector<TreeEntry>& entries);
  // Empty for an entry that does not exist, or was not loaded. Valid as long as the reader.
  const FileLines& Of(const TreeEntry& entry) const;

 private:
  Git git_;
  std::map<std::string, FileLines> files_;
  size_t lines_ = 0;
};

}  // namespace agentbox
