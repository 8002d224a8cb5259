#include "api/tasks.h"

namespace agentbox {

Tasks::~Tasks() {
  for (const Run& run : live_) run.Cancel();
  for (const Run& run : live_) run.Wait().IgnoreError();
}

absl::StatusOr<std::string> Tasks::Start(const Runs& runs, const RunOptions& options) {
  const std::lock_guard lock(mutex_);
  live_.remove_if([](const Run& run) { return run.WaitFor(absl::ZeroDuration()); });
  if (live_.size() >= kMaxRunning) return "";
  ABX_LET(Run run, runs.Start(options));
  if (options.detachable && run.Detach().ok()) return run.id();
  return live_.emplace_back(std::move(run)).id();
}

void Tasks::Notify(std::string_view json) {
  const std::lock_guard lock(mutex_);
  // One that has ended refuses it.
  for (const Run& run : live_) run.Notify(json).IgnoreError();
}

}  // namespace agentbox
