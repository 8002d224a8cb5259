#pragma once

#include <list>
#include <mutex>

#include "agentbox/runs.h"
#include "base/common.h"

namespace agentbox {

// The runs that a server has started. Destroying it cancels and seals them. Safe on any thread.
class Tasks {
 public:
  static constexpr size_t kMaxRunning = 16;

  Tasks() = default;
  ~Tasks();

  // Returns the run's id, or nothing if too many are running. One that is `detachable` and can be
  // left to a keeper is not counted, and outlives this.
  absl::StatusOr<std::string> Start(const Runs& runs, const RunOptions& options);
  void Notify(std::string_view json);

 private:
  std::mutex mutex_;
  std::list<Run> live_;
};

}  // namespace agentbox
