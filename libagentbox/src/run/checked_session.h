#pragma once

#include "run/run_plan.h"
#include "session/step_recorder.h"

namespace agentbox {

// A RunPlan as it is carried out: a session with its set-up before the work, its tools during it,
// and its checks afterwards. Destroying it before Finish cancels the work and seals the record.
class Session::Impl {
 public:
  Impl(std::unique_ptr<RecordedSession> session, const RunPlan& plan, const MakeToolHost& tools,
       std::shared_ptr<Telemetry> telemetry);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl();

  // Makes the workspace and sets it up, which may take a while.
  absl::Status Prepare();
  // `work` is how the one command of a run or an exec ended, or the library's own failure. With
  // neither, the checks alone decide the status. Later calls give the same result.
  absl::StatusOr<RunResult> Finish(const absl::StatusOr<std::optional<Outcome>>& work);

  RecordedSession& session() { return *session_; }
  Checker& checker() { return checker_; }
  StepRecorder& steps() { return steps_; }
  ToolHost& tools() { return *tools_; }

 private:
  absl::Status Conclude(const std::optional<Outcome>& work);

  std::unique_ptr<RecordedSession> session_;
  Checker checker_;
  std::unique_ptr<ToolHost> tools_;
  std::shared_ptr<Telemetry> telemetry_;
  StepRecorder steps_;
  bool review_;
  std::mutex finish_mutex_;
  std::optional<absl::StatusOr<RunResult>> finished_;
};
using CheckedSession = Session::Impl;

}  // namespace agentbox
