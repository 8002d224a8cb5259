#pragma once

#include "base/database.h"
#include "base/files.h"

namespace agentbox {

struct StreamState;

// A copy of the main stream's checkpoint, kept outside the journal, by which a journal that has
// been emptied, removed or rolled back shows. It is written after each commit and never synced, so
// it can be behind the journal but not ahead of it. One thread at a time.
class HeadFile {
 public:
  // DataLoss if the journal no longer begins with what the file signs. A file that is missing or
  // holds no checkpoint shows nothing.
  static absl::Status Check(const fs::path& file, Database& database);

  HeadFile() = default;  // Keeps no copy.
  // Makes the file if it is missing.
  static absl::StatusOr<HeadFile> Open(const fs::path& file, Database& database);

  // Before a commit to the main stream, which has `size` events. DataLoss if it once had more.
  absl::Status Admit(uint64_t size) const;
  void Note(const StreamState& main);

 private:
  UniqueFd fd_;
  uint64_t size_ = 0;
};

}  // namespace agentbox
