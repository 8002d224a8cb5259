#pragma once

#include "session/recorded_session.h"
#include "workspace/step_savepoint.h"

namespace agentbox {

// A session's files from step to step. Nothing is done until it is needed. After a failure it warns
// once and saves no more, since the work itself is not at risk.
class StepWorkspace {
 public:
  using OpenRoot = std::function<absl::StatusOr<UniqueFd>()>;

  struct Saved {
    std::string tree = {};  // As a record names it. Empty after a failure.
    std::string savepoint = {};
    bool last = false;
    std::vector<StepFile> files = {};
    Strings left_out = {};
    std::string test_changes = {};  // Their patch, without context.
  };

  StepWorkspace(RecordedSession& session, OpenRoot open_root)
      : session_(session), open_root_(std::move(open_root)) {}

  // These three are safe on any thread.
  // Does ahead of time what would slow the first Catch.
  void Prepare();
  CaughtChanges Catch();
  // Whether files may have changed since the last call.
  bool Stirred();

  // The rest are for one thread at a time.
  void Absorb(const CaughtChanges& caught);
  // The files that the steps start from: the copy's, or else all that has been absorbed.
  Saved Start();
  Saved Save();
  // The same for a step in which nothing is to count as changed.
  Saved Stay();
  // Frees the disk for saving the work. Only Stay and Last may follow.
  void Release();
  // After the work has been saved: the copy's files as the patch has them.
  Saved Last();
  // Whether an earlier step wrote it, and its tree did not take that in.
  bool Lacks(const std::string& name) const;

 private:
  // With `mutex_` held.
  absl::Status Open();
  absl::StatusOr<ChangeCatcher*> Catcher();
  absl::StatusOr<const Modules*> OpenedModules();
  absl::StatusOr<Saved> Store(const Modules& modules);
  absl::StatusOr<Saved> MoveTo(const Modules& modules, const std::string& tree, Saved saved);
  template <typename Result>
  Result Attempt(const std::function<absl::StatusOr<Result>()>& work);

  RecordedSession& session_;
  OpenRoot open_root_;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;
  std::optional<Modules> own_modules_;  // For a workspace that is no copy.
  const Modules* modules_ = nullptr;
  Outset outset_;
  std::optional<ChangeCatcher> catcher_;

  std::optional<StepStager> stager_;
  std::optional<ObjectFile> objects_;
  std::set<std::string> left_out_;  // Since the latest step.
  std::set<std::string> ever_left_out_;
  std::string tree_;  // The flat one of the latest step.
};

}  // namespace agentbox
