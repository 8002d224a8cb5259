#pragma once

#include <thread>

#include "base/stop.h"

namespace agentbox {

// Starts a thread with every signal blocked: the host's handlers never run on it, and a write to a
// closed pipe is an error there instead of a SIGPIPE. The thread is joined when its handle goes.
absl::StatusOr<std::jthread> StartThread(std::function<void()> body);

// For a call that cannot be interrupted. It is made on a thread that is left behind if `deadline`
// comes first, so it must own all that it uses.
template <typename Result>
absl::StatusOr<Result> Abandonable(std::function<absl::StatusOr<Result>()> call,
                                   const Deadline& deadline) {
  struct Shared {
    std::mutex mutex;
    std::condition_variable_any done;
    bool ready = false;
    absl::StatusOr<Result> result;
  };
  const auto shared = std::make_shared<Shared>();
  absl::StatusOr<std::jthread> thread = StartThread([shared, call = std::move(call)] {
    absl::StatusOr<Result> result = call();
    const std::lock_guard lock(shared->mutex);
    shared->result = std::move(result);
    shared->ready = true;
    shared->done.notify_all();
  });
  if (!thread.ok()) return thread.status();
  std::unique_lock lock(shared->mutex);
  const absl::Status waited = deadline.Await(shared->done, lock, [&] { return shared->ready; });
  if (shared->ready) return std::move(shared->result);
  thread->detach();
  return waited;
}

// The same for a short-lived helper, which is kept off this thread's CPU. The scheduler may
// otherwise leave the two to share one for longer than the helper lives.
absl::StatusOr<std::jthread> StartHelper(std::function<void()> body);

// Calls `body` for each number below `count`, on this thread and on helpers, up to `threads` in
// all.
void ParallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body);

// How many CPUs this thread may run on.
size_t UsableCpus();

}  // namespace agentbox
