#pragma once

#include "agentbox/orchestrator.h"
#include "run/runner.h"

namespace agentbox {

// Many runs at once, here or on the manifest's cluster. The methods of Runs mean the same.
class Fleet {
 public:
  explicit Fleet(Runner runner) : runner_(std::move(runner)) {}

  absl::StatusOr<Batch> BestOf(const RunOptions& options, size_t count, size_t jobs,
                               RunObserver observer) const;
  absl::StatusOr<Batch> Replay(const ReplayOptions& options, RunObserver observer) const;
  absl::StatusOr<Batch> StartAll(const std::vector<RunOptions>& tasks, size_t jobs,
                                 RunObserver observer) const;
  absl::StatusOr<Batch> ResumeJob(std::string_view job, RunObserver observer) const;
  absl::StatusOr<bool> CancelJob(std::string_view job) const;
  // The adapter that runs each agent here, or on the cluster.
  std::shared_ptr<OrchestratorAdapter> Orchestrator(bool cluster) const;

 private:
  const ProjectStore& store() const { return runner_.store(); }

  Runner runner_;
};

}  // namespace agentbox
