#include "session/spool.h"

#include <unistd.h>

#include "base/trees.h"

namespace agentbox {

constexpr size_t kSpoolMemoryBytes = size_t{256} << 10;

absl::Status Spool::Add(Channel channel, std::string_view bytes) {
  if (!file_ && memory_.size() + bytes.size() > kSpoolMemoryBytes) {
    ABX_LET(file_, NamelessFile(directory_));
    taken_ = 0;
  }
  if (file_) {
    ABX_TRY(WriteAll(file_.get(), bytes, "unread output"));
  } else {
    memory_ += bytes;
  }
  if (runs_.empty() || runs_.back().first != channel) runs_.emplace_back(channel, 0);
  runs_.back().second += bytes.size();
  return absl::OkStatus();
}

absl::StatusOr<OutputPiece> Spool::Take() {
  if (memory_.empty()) {
    memory_.resize(kSpoolMemoryBytes);
    const ssize_t size =
        pread(file_.get(), memory_.data(), memory_.size(), static_cast<off_t>(taken_));
    memory_.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    if (size <= 0) return Errno("read unread output");
    taken_ += memory_.size();
  }
  auto& [channel, left] = runs_.front();
  OutputPiece piece{channel, memory_.substr(0, left)};
  memory_.erase(0, piece.bytes.size());
  left -= piece.bytes.size();
  if (left == 0) runs_.pop_front();
  if (runs_.empty()) file_.Reset();
  return piece;
}

}  // namespace agentbox
