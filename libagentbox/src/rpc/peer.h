#pragma once

#include <absl/functional/function_ref.h>

#include "base/stop.h"
#include "rpc/message.h"

namespace agentbox {

// The other end of two descriptors that carry a message a line. It neither owns them nor changes
// their flags. One thread at a time.
class JsonRpcPeer {
 public:
  // Gets each message, or the error of a line that is no JSON or is too long.
  using Listener = absl::FunctionRef<absl::Status(const absl::StatusOr<Json>&)>;

  JsonRpcPeer(int input, int output, size_t max_mebibytes, int max_depth = kMaxJsonDepth);

  // Waits until there is input or `also` is readable, and passes on the lines that one read ends.
  absl::Status Receive(const Deadline& deadline, Listener hear, int also = -1);
  // Whether the input has ended or failed.
  bool ended() const { return ended_; }
  // A peer that does not read holds this up only until `deadline`, which may leave half a line.
  absl::Status Send(const Json& message, const Deadline& deadline) const;

 private:
  int input_;
  int output_;
  size_t max_bytes_;
  int max_depth_;
  bool is_socket_ = false;
  bool ended_ = false;
  std::string line_;
};

}  // namespace agentbox
