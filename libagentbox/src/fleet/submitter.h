#pragma once

#include "fleet/batch.h"
#include "fleet/scheduler.h"

namespace agentbox {

// Sees a cluster's job through. Its caller holds the job's lock, and keeps all three arguments.
class Submitter {
 public:
  Submitter(const ProjectStore& store, const JobRecord& job, const RunObserver& observer);

  // Allows as many attempts as a new job has.
  absl::Status Renew();
  // Imports what has arrived, and sends what is missing if nothing is under way. True once the job
  // is done. Unavailable if no attempt is left.
  absl::StatusOr<bool> Step();
  // Steps until then, or until it is cancelled or left.
  Results Wait(const BatchRequests& requests);
  // Needs no lock.
  absl::Status Cancel();

 private:
  std::string Name() const { return Cat("abx-", job_.id(), '-', attempt_); }
  absl::Status Tell(std::string text, Progress::Kind kind = Progress::Kind::kPhase) const;
  absl::Status SaveAttempt() const;
  absl::Status Collect();
  absl::Status Send();
  absl::Status GiveUp() const;

  const ProjectStore& store_;
  const JobRecord& job_;
  const RunObserver& observer_;
  fs::path bundle_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<size_t> missing_;
  uint64_t attempt_ = 0;
  uint64_t last_attempt_ = 0;
  absl::Duration interval_ = absl::Seconds(1);
  absl::Time next_question_ = absl::InfinitePast();
  absl::Time answered_ = absl::Now();
};

// Makes a job of `tasks` and sends it to the manifest's cluster.
absl::StatusOr<JobRecord> SubmitToCluster(const ProjectStore& store, std::vector<RunOptions> tasks,
                                          size_t jobs, const RunObserver& observer);

}  // namespace agentbox
