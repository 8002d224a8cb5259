#pragma once

#include <functional>
#include <thread>

#include <absl/status/statusor.h>

namespace agentbox {

// Starts a thread with every signal blocked: the host's handlers never run on it, and a write to a
// closed pipe is an error there instead of a SIGPIPE. The thread is joined when its handle goes.
absl::StatusOr<std::jthread> StartThread(std::function<void()> body);

// Keeps a short-lived helper off this thread's CPU. The scheduler may otherwise leave the two to
// share one for longer than the helper lives.
void MoveAside(std::jthread& helper);

// How many CPUs this thread may run on.
size_t UsableCpus();

}  // namespace agentbox
