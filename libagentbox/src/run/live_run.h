#pragma once

#include "run/runner.h"
#include "session/file_service.h"
#include "session/live_processes.h"
#include "session/session_savepoints.h"

namespace agentbox {

// A session with a sandbox that lasts: its parts, and the order in which they start and end. Safe
// on any thread.
class LiveRun {
 public:
  // Where a fork starts.
  struct Origin {
    LiveRun& parent;
    std::string savepoint;
  };

  static absl::StatusOr<std::unique_ptr<LiveRun>> Begin(const Runner& runner, RunPlan plan,
                                                        RunObserver observer);
  ~LiveRun() { Finish(absl::CancelledError("")).IgnoreError(); }

  // Makes the workspace and the sandbox, which may take a while.
  absl::Status Prepare(const std::optional<Origin>& origin);
  absl::Status MarkStep(const std::string& text);
  absl::StatusOr<RunPlan> PlanFork() const;
  // With a `failure` other than Cancelled, the run is interrupted. Later calls give the same
  // result.
  absl::StatusOr<RunResult> Finish(absl::Status failure);

  RecordedSession& session() const { return checked_->session(); }
  Toolbox tools() const { return checked_->tools().tools(); }
  LiveSandbox& sandbox() { return sandbox_; }
  LiveProcesses& processes() { return processes_; }
  FileService& files() { return files_; }
  SessionSavepoints& savepoints() { return savepoints_; }

 private:
  LiveRun(std::unique_ptr<CheckedSession> checked, RunPlan plan);

  StepRecorder& steps() const { return checked_->steps(); }

  std::unique_ptr<CheckedSession> checked_;
  CheckPlan checks_;
  bool copies_directory_;
  LiveSandbox sandbox_;
  LiveProcesses processes_;
  FileService files_;
  SessionSavepoints savepoints_;
  std::mutex phase_mutex_;
  bool finishing_ = false;
};

}  // namespace agentbox
