#pragma once

#include "base/fd.h"
#include "base/stop.h"

namespace agentbox {

// One direction of a relayed connection.
struct Flow {
  // Moves what may pass from `input` to `output`. Returns true to let all the rest pass unread; an
  // error ends the connection. It is also called, with nothing new, when the other flow has moved.
  using Filter = std::function<absl::StatusOr<bool>(std::string& input, std::string& output)>;

  std::string input;   // Read already, and not yet filtered.
  std::string output;  // To be written first.
  Filter filter;       // Empty lets everything pass.
  uint64_t bytes = 0;  // Written so far.
};

// Carries both flows between two non-blocking sockets until both have ended, one fails or `stop`
// has stopped. There is no deadline, and a half-close is passed on.
void Relay(int inside, int outside, Flow& out, Flow& in, const StopToken& stop);

}  // namespace agentbox
