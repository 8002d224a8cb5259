#pragma once

#include "run/checked_session.h"
#include "run/run_desk.h"

namespace agentbox {

// Makes `options` those of a run among many; see Runner::PlanOneOfMany.
absl::Status MakeOneOfMany(RunOptions& options);

// Plans runs in one project, and carries plans out. Cheap to copy, and safe on any thread.
class Runner {
 public:
  Runner(ProjectStore store, std::shared_ptr<Telemetry> telemetry, MakeToolHost tools,
         FindOffers offers)
      : store_(std::move(store)),
        telemetry_(std::move(telemetry)),
        tools_(std::move(tools)),
        offers_(std::move(offers)) {}

  absl::StatusOr<RunPlan> Plan(RunOptions options) const;
  // For a run among many, which gets none of the user's settings and is not parked. InvalidArgument
  // for an option that only a single run can have.
  absl::StatusOr<RunPlan> PlanOneOfMany(RunOptions options) const;
  // For options that PlanReplay has filled in already.
  absl::StatusOr<RunPlan> Plan(const RunOptions& options, const ParentRun& parent) const {
    return RunPlan::ForAgent(store_, options, parent, offers_);
  }
  // On a thread of its own. `ended` is stopped once Run::Wait would return at once.
  absl::StatusOr<Run> Start(absl::StatusOr<RunPlan> plan, RunObserver observer,
                            StopSource ended = {}) const;
  // The same at a desk that the caller made, for an observer that its gallery gave.
  absl::StatusOr<Run> StartAt(const std::shared_ptr<RunDesk>& desk, RunPlan plan,
                              RunObserver observer, StopSource ended = {}) const;
  // A session that is ready for the host's commands.
  absl::StatusOr<std::unique_ptr<CheckedSession>> Open(const SessionOptions& options,
                                                       RunObserver observer = {}) const;
  // One whose start is on the record, and that has yet to be prepared. It takes `plan.session`.
  absl::StatusOr<std::unique_ptr<CheckedSession>> Begin(RunPlan& plan, RunObserver observer) const;

  const ProjectStore& store() const { return store_; }

 private:
  ProjectStore store_;
  std::shared_ptr<Telemetry> telemetry_;
  MakeToolHost tools_;
  FindOffers offers_;
};

}  // namespace agentbox
