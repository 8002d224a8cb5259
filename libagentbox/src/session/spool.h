#pragma once

#include <deque>

#include "agentbox/live.h"
#include "base/files.h"

namespace agentbox {

// Output that its reader has yet to ask for. Past a little, it waits in a file without a name, so
// that a process neither blocks nor loses any. One thread at a time.
class Spool {
 public:
  explicit Spool(fs::path directory) : directory_(std::move(directory)) {}

  absl::Status Add(Channel channel, std::string_view bytes);
  bool empty() const { return runs_.empty(); }
  // Only if it is not empty.
  absl::StatusOr<OutputPiece> Take();

 private:
  fs::path directory_;
  std::deque<std::pair<Channel, uint64_t>> runs_;
  std::string memory_;  // The oldest bytes.
  UniqueFd file_;       // The rest, from `taken_` on.
  uint64_t taken_ = 0;
};

}  // namespace agentbox
