#pragma once

#include <functional>
#include <thread>

#include <absl/status/statusor.h>

namespace agentbox {

// Starts a thread with every signal blocked: the host's handlers never run on it, and a write to a
// closed pipe is an error there instead of a SIGPIPE. The thread is joined when its handle goes.
absl::StatusOr<std::jthread> StartThread(std::function<void()> body);

// How many CPUs this thread may run on.
size_t UsableCpus();

}  // namespace agentbox
