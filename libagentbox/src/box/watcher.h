#pragma once

#include <sys/types.h>

#include <functional>

#include <absl/status/status.h>

#include "agentbox/box.h"
#include "box/lookups.h"

namespace agentbox {

// Takes one execve, connect or large fallocate from a seccomp listener, reports it if it is of
// interest, and lets it go on. If `report` fails, the call fails too. So does a fallocate that
// `may_allocate` refuses. `root` is as in BoxSpec. With `on_lookup`, it also takes the calls that
// name a file.
absl::Status ServeWatchedCall(int listener, const std::filesystem::path& root,
                              const std::function<absl::Status(const Activity&)>& report,
                              const std::function<bool(dev_t, uint64_t)>& may_allocate,
                              const OnLookup& on_lookup);

}  // namespace agentbox
