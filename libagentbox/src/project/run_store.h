#pragma once

#include "agentbox/journal.h"
#include "project/run_directory.h"
#include "record/summary.h"

namespace agentbox {

// For a run or a job.
absl::StatusOr<std::string> NewId();

// Whether it only checked, played back or searched another's work.
bool IsAboutAnother(const RunResult& run);
// FailedPrecondition for such a run.
absl::Status RefuseRerun(const RunResult& run);

// FailedPrecondition, with what can still be done with a run that is not live.
absl::Status HasEnded(const RunResult& run);

// Whether a box of the run was given a secret, and not just a stand-in for one.
bool HadSecrets(const RunDirectory& directory, const RunResult& run);

// Finds and reads recorded runs, as seen from one project. Cheap to copy, and safe on any thread. A
// `run` is named as for Runs, and the methods that Runs has too mean the same.
class RunStore {
 public:
  RunStore(State state, Journal journal, fs::path project)
      : state_(std::move(state)), journal_(std::move(journal)), project_(std::move(project)) {}

  RunDirectory Directory(std::string_view id) const { return {state_, id}; }
  // Oldest first.
  absl::StatusOr<Strings> Ids() const;
  // The id that `run` stands for.
  absl::StatusOr<std::string> Resolve(std::string_view run) const;

  absl::StatusOr<std::vector<RunResult>> List(size_t limit = 0) const;
  absl::StatusOr<RunResult> Get(std::string_view run) const;
  absl::StatusOr<RunResult> Choose(std::string_view run) const;
  // As Get, but "last" is this project's one live run if it has one, and a run that is being
  // retried stands for its retry.
  absl::StatusOr<RunResult> ChooseLive(std::string_view run) const;
  // The run's work on another repository, as a run of its own whose id is "ID:NAME".
  RunResult PartOf(RunResult run, const OtherRepository& other) const;
  // The run that this one goes on with, for the same repository.
  std::optional<RunResult> Earlier(const RunResult& run) const;
  // It and all of those before it, oldest first.
  std::vector<RunResult> LineOf(RunResult run) const;
  // The id of the latest run that has gone on with it, and a warning of that. Empty if none has.
  std::string Later(const RunResult& run) const;
  std::string DescribeLater(const RunResult& run) const;
  // InvalidArgument unless it can name a run; AlreadyExists if a live one of this project has it.
  absl::Status CheckName(const std::string& name) const;
  absl::StatusOr<std::vector<RunResult>> WithReplays(std::string_view run) const;
  absl::StatusOr<bool> Cancel(std::string_view run) const;
  absl::Status Events(std::string_view run, uint64_t first,
                      const std::function<bool(const Event&)>& visit) const;
  absl::StatusOr<std::string> LatestCheckpoint(std::string_view run = {}) const;

  // The run's patch file, if it is intact and may leave the state directory.
  absl::StatusOr<fs::path> PatchToShare(const RunResult& run, bool allow_secrets) const;

 private:
  bool IsOurs(const std::string& id) const { return Directory(id).ReadProject() == project_; }
  absl::StatusOr<RunResult> Load(const std::string& id) const;
  absl::StatusOr<std::vector<RunResult>> Latest() const;
  absl::StatusOr<RunResult> PartNamed(RunResult run, std::string_view name) const;
  // Of `ids`, oldest first.
  Strings Named(const Strings& ids, std::string_view name) const;
  absl::Status WhyNoPatch(const RunResult& run) const;

  State state_;
  Journal journal_;
  fs::path project_;
};

}  // namespace agentbox
