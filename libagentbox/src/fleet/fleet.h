#pragma once

#include "run/runner.h"

namespace agentbox {

// Many runs at once, here or on the manifest's cluster. Each method is as in Runs.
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
  absl::StatusOr<std::vector<RunResult>> JobResults(std::string_view job) const;
  absl::StatusOr<JobInfo> GetJob(std::string_view job) const;
  absl::StatusOr<std::vector<JobInfo>> Jobs() const;

 private:
  const ProjectStore& store() const { return runner_.store(); }

  Runner runner_;
};

}  // namespace agentbox
