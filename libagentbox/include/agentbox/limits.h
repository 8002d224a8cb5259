#pragma once

#include <cstdint>
#include <optional>

#include <absl/time/time.h>

namespace agentbox {

// What one box may use. docs/box.md says how each limit is enforced.
struct Limits {
  uint64_t memory = uint64_t{4} << 30;
  double cpus = 2;
  uint64_t pids = 512;                  // Processes and threads together.
  uint64_t tmp = uint64_t{2} << 30;     // Each of /tmp, /dev/shm and an ephemeral HOME.
  uint64_t output = uint64_t{1} << 30;  // Standard output and error together.
  absl::Duration timeout = absl::InfiniteDuration();
  // Refuse to start unless the kernel enforces memory, CPUs and processes.
  bool require_kernel = false;
  // Input and output through metered routes. The reply that reaches it ends the box, and so does
  // one that does not give its usage.
  std::optional<uint64_t> tokens = {};
  // What the box may add to its workspace and a HOME on disk. Whatever this is, the box is ended
  // before it leaves the journal no room.
  uint64_t disk = uint64_t{32} << 30;
};

}  // namespace agentbox
