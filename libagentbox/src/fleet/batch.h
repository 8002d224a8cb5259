#pragma once

#include <future>
#include <mutex>
#include <thread>

#include "run/runner.h"

namespace agentbox {

using Results = absl::StatusOr<std::vector<RunResult>>;

// What a batch's handle has asked of its thread. Safe on any thread.
class BatchRequests {
 public:
  struct Seen {
    unsigned cancels = 0;
    bool left = false;
    StopSource changed = {};  // Stops at the next request.
  };

  void Cancel();
  void Leave();
  Seen Look() const;

 private:
  mutable std::mutex mutex_;
  Seen seen_;
};

class Batch::Impl {
 public:
  using Work = std::function<Results(const BatchRequests&)>;

  // Carries `work` out on a thread of its own, and holds the job's `lock` until that is done.
  static absl::StatusOr<Batch> Start(Work work, std::string job = {}, UniqueFd lock = {});
  Impl(std::string job, UniqueFd lock) : job_(std::move(job)), lock_(std::move(lock)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { requests_.Leave(); }

 private:
  friend class Batch;

  std::string job_;
  UniqueFd lock_;
  BatchRequests requests_;
  std::promise<Results> promise_;
  std::shared_future<Results> result_ = promise_.get_future();
  std::jthread thread_;
};

struct BatchEntry {
  std::string label;  // Goes before its progress, if it is not empty.
  RunPlan plan;
  std::function<absl::Status(const std::string& run)> on_start = {};
};

// Runs them on this machine, `jobs` at a time. They are also cancelled once `cancel_file` exists.
Results RunSideBySide(const Runner& runner, std::vector<BatchEntry> entries, size_t jobs,
                      const RunObserver& observer, const BatchRequests& requests,
                      const fs::path& cancel_file = {});

// OutOfRange unless it is from 1 to `most`.
absl::Status CheckRunCount(size_t count, size_t most = 100);

}  // namespace agentbox
