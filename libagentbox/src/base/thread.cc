#include "base/thread.h"

#include <sched.h>

#include <atomic>
#include <csignal>
#include <system_error>

namespace agentbox {

absl::StatusOr<std::jthread> StartThread(std::function<void()> body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // Blocking a fault would kill the process without its crash handler.
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  absl::StatusOr<std::jthread> thread;
  try {
    thread = std::jthread(std::move(body));
  } catch (const std::system_error& error) {
    thread = SystemError(error.code().value(), "start a thread");
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

absl::StatusOr<std::jthread> StartHelper(std::function<void()> body) {
  // The helper must still be there when it is moved, or the move would fall on this thread.
  const auto moving = std::make_shared<std::mutex>();
  const std::lock_guard starting(*moving);
  absl::StatusOr<std::jthread> helper = StartThread([moving, body = std::move(body)] {
    body();
    const std::lock_guard moved(*moving);
  });
  cpu_set_t cpus;
  const int here = sched_getcpu();
  if (!helper.ok() || here < 0 || sched_getaffinity(0, sizeof(cpus), &cpus) != 0) return helper;
  CPU_CLR(static_cast<size_t>(here), &cpus);
  if (CPU_COUNT(&cpus) > 0) pthread_setaffinity_np(helper->native_handle(), sizeof(cpus), &cpus);
  return helper;
}

void ParallelFor(size_t count, size_t threads, const std::function<void(size_t)>& body) {
  constexpr size_t kMostThreads = 8;
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) body(i);
  };
  // One that cannot be started leaves its share to the rest.
  std::vector<absl::StatusOr<std::jthread>> helpers;
  while (helpers.size() + 1 < std::min({threads, count, UsableCpus(), kMostThreads}))
    helpers.push_back(StartHelper(work));
  work();
}

size_t UsableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? static_cast<size_t>(CPU_COUNT(&cpus))
                                                        : CPU_SETSIZE;
}

}  // namespace agentbox
