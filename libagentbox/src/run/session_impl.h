#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "run/executor.h"
#include "run/policy.h"
#include "run/run_directory.h"
#include "run/workspace.h"

namespace agentbox {

// A recorded workspace from its start to its seal. Runs and execs are sessions with one command.
class Session::Impl {
 public:
  // Checks what it can, then records the start. `kind` is "run", "exec" or "session".
  static absl::StatusOr<std::unique_ptr<Impl>> Begin(std::shared_ptr<const Runs::Context> context,
                                                     std::string_view kind,
                                                     const SessionOptions& options, Policy policy,
                                                     RunObserver observer);
  ~Impl();

  // Makes the workspace, which may take a while.
  absl::Status Prepare();

  // The policy's box, on this session's workspace.
  BoxSpec NewBox() const;
  absl::StatusOr<CommandResult> Run(Step step);
  absl::Status Record(std::string_view kind, const Json& data, Source source);
  absl::Status AddUsage(const Usage& usage);
  // Changes what the summary will say.
  void Amend(const std::function<void(RunResult&)>& change);

  // `work` is how the one command of a run or an exec ended, or the library's own failure. With
  // neither, the checks alone decide the status.
  absl::StatusOr<RunResult> Finish(const absl::StatusOr<std::optional<Outcome>>& work);

  const std::string& id() const { return id_; }
  const fs::path& workspace() const { return workspace_; }
  const std::optional<Actor>& agent() const { return agent_; }
  Recorder& recorder() { return recorder_; }
  Executor& executor() { return executor_; }

 private:
  Impl(std::shared_ptr<const Runs::Context> context, const SessionOptions& options, Policy policy,
       RunResult result, RunDirectory directory, const Redactor& redactor, RunObserver observer);

  absl::Status PrepareHome();
  absl::Status Warn(const std::string& warning);
  absl::Status Conclude(const std::optional<Outcome>& work);
  absl::Status SavePatch();
  absl::Status RunChecks();
  void CleanUp();

  std::shared_ptr<const Runs::Context> context_;
  std::string id_;
  SessionOptions::Workspace mode_;
  bool keep_workspace_;
  Policy policy_;
  RunDirectory directory_;
  Recorder recorder_;
  Executor executor_;
  std::optional<Actor> agent_;
  std::optional<Repository> repository_;
  std::optional<WorkspaceMaker> maker_;
  fs::path workspace_;
  fs::path home_;
  UniqueFd home_lock_;
  std::vector<fs::path> repositories_before_;
  bool prepared_ = false;
  bool started_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  size_t running_ = 0;
  bool finishing_ = false;
  RunResult result_;
  std::mutex finish_mutex_;
  std::optional<absl::StatusOr<RunResult>> finished_;
};

}  // namespace agentbox
