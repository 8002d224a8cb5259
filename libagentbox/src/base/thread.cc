#include "base/thread.h"

#include <sched.h>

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

void MoveAside(std::jthread& helper) {
  cpu_set_t cpus;
  const int here = sched_getcpu();
  if (here < 0 || sched_getaffinity(0, sizeof(cpus), &cpus) != 0) return;
  CPU_CLR(static_cast<size_t>(here), &cpus);
  if (CPU_COUNT(&cpus) > 0) pthread_setaffinity_np(helper.native_handle(), sizeof(cpus), &cpus);
}

size_t UsableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? static_cast<size_t>(CPU_COUNT(&cpus))
                                                        : CPU_SETSIZE;
}

}  // namespace agentbox
