#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "run/checker.h"
#include "run/executor.h"
#include "run/plan.h"
#include "run/policy.h"
#include "run/run_directory.h"
#include "run/spending.h"
#include "workspace/outset.h"

namespace agentbox {

// A recorded workspace from its start to its seal. Runs and execs are sessions with one command.
class Session::Impl {
 public:
  // Records the start.
  static absl::StatusOr<std::unique_ptr<Impl>> Begin(std::shared_ptr<const Runs::Context> context,
                                                     SessionPlan plan, RunObserver observer);
  // Plans a host's session, begins it and prepares it.
  static absl::StatusOr<std::unique_ptr<Impl>> Open(std::shared_ptr<const Runs::Context> context,
                                                    const SessionOptions& options,
                                                    RunObserver observer);
  ~Impl();

  // Makes the workspace and sets it up, which may take a while.
  absl::Status Prepare();
  // For a HOME that has to be read once its box has ended.
  absl::Status KeepHomeOnDisk();

  // The policy's box, on this session's workspace.
  BoxSpec NewBox() const;
  absl::StatusOr<CommandResult> Run(Step step);
  absl::Status Record(std::string_view kind, const Json& data, Source source);
  absl::Status Notify(std::string_view json);
  absl::Status AddUsage(const Usage& usage);
  // Has the usage that the step's broker sees counted.
  void Meter(Step& step);
  // Changes what the summary will say.
  void Amend(const std::function<void(RunResult&)>& change);

  // `work` is how the one command of a run or an exec ended, or the library's own failure. With
  // neither, the checks alone decide the status.
  absl::StatusOr<RunResult> Finish(const absl::StatusOr<std::optional<Outcome>>& work);

  const std::string& id() const { return id_; }
  const fs::path& workspace() const { return workspace_; }
  const std::optional<Actor>& agent() const { return agent_; }
  const SessionPlan& plan() const { return plan_; }
  const Runs::Context& context() const { return *context_; }
  Attendant& attendant() { return *attendant_; }
  Recorder& recorder() { return recorder_; }
  Executor& executor() { return executor_; }

 private:
  Impl(std::shared_ptr<const Runs::Context> context, SessionPlan plan, RunResult result,
       RunDirectory directory, const Redactor& redactor, RunObserver observer);

  SessionOptions::Workspace mode() const { return plan_.options.workspace; }
  Checker checker() {
    // A rerun is what a doubter asks for, so it relies on nothing that was kept.
    const bool cached = context_->project.manifest.setup_cache && plan_.kind != "rerun";
    return {cached ? context_->state.directory() / "cache" : "", context_->project.root,
            plan_.policy, recorder_, executor_};
  }

  absl::Status KeepFiles();
  absl::Status PrepareHome();
  absl::Status Copy(const Repository& source);
  absl::Status SaveSnapshot(WorkspaceMaker& maker);
  absl::Status RunBaseline(WorkspaceMaker& maker);
  absl::Status SetUp(const WorkspaceMaker& maker);
  absl::Status Warn(const std::string& warning);
  absl::Status Conclude(const std::optional<Outcome>& work);
  absl::Status SavePatch();
  absl::StatusOr<std::string> TreeToCheck(const WorkspaceMaker& maker);
  absl::Status RunChecks();
  void CleanUp();

  std::shared_ptr<const Runs::Context> context_;
  std::string id_;
  SessionPlan plan_;
  RunDirectory directory_;
  Recorder recorder_;
  Executor executor_;
  std::optional<Actor> agent_;
  std::optional<WorkspaceMaker> maker_;
  Outset outset_;
  std::string final_tree_;
  fs::path workspace_;
  fs::path home_;
  UniqueFd home_lock_;
  bool prepared_ = false;
  bool started_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  size_t running_ = 0;
  size_t inbound_bytes_ = 0;
  bool finishing_ = false;
  RunResult result_;
  Spending spending_;
  std::mutex finish_mutex_;
  std::optional<absl::StatusOr<RunResult>> finished_;
  std::unique_ptr<Attendant> attendant_;
};

}  // namespace agentbox
