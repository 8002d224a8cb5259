#pragma once

#include <functional>

#include <absl/status/status.h>

#include "agentbox/box.h"

namespace agentbox {

// Takes one execve or connect from a seccomp listener, reports it if it is of interest, and lets it
// go on. If `report` fails, the call fails too. `root` is as in BoxSpec.
absl::Status ServeWatchedCall(int listener, const std::filesystem::path& root,
                              const std::function<absl::Status(const Activity&)>& report);

}  // namespace agentbox
