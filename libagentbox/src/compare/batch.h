#pragma once

#include <atomic>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "agentbox/runs.h"
#include "run/plan.h"

namespace agentbox {

using Results = absl::StatusOr<std::vector<RunResult>>;

// What a batch's handle has asked of its thread.
struct Wishes {
  std::atomic<unsigned> cancels = 0;
  std::atomic<bool> dropped = false;
};

class Batch::Impl {
 public:
  using Work = std::function<Results(const Wishes&)>;

  // Carries `work` out on a thread of its own.
  static absl::StatusOr<Batch> Start(std::string job, Work work);
  explicit Impl(std::string job) : job_(std::move(job)), result_(promise_.get_future()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { wishes_.dropped = true; }

 private:
  friend class Batch;

  std::string job_;
  Wishes wishes_;
  std::promise<Results> promise_;
  std::shared_future<Results> result_;
  std::jthread thread_;
};

struct BatchEntry {
  std::string label;  // Goes before its progress, if it is not empty.
  RunPlan plan;
  std::function<absl::Status(const std::string& run)> on_start = {};
};

// Runs them on this machine, `jobs` at a time. They are also cancelled once `cancel_file` exists.
Results RunSideBySide(const RunServices::Context& context, std::vector<BatchEntry> entries,
                      size_t jobs, const RunObserver& observer, const Wishes& wishes,
                      const fs::path& cancel_file = {});

// OutOfRange unless it is from 1 to `most`.
absl::Status CheckRunCount(size_t count, size_t most = 100);

}  // namespace agentbox
