#pragma once

// What an agent wrote, as it is stored in its run's directory, and the ways to take it from there.

#include "agentbox/redactor.h"
#include "project/project_store.h"
#include "workspace/work.h"

namespace agentbox {

struct SavedWork {
  std::string tree;  // The flat tree that the patch gives.
  Strings warnings;
};

// Reads back the workspace of the run in `directory`, stores its patch against the flat tree `base`
// and what that leaves out, and sets both in `result`. Once it returns, the workspace can go. It
// fills in the first two of `places` itself.
absl::StatusOr<SavedWork> SaveWork(const State& state, const RunDirectory& directory,
                                   const Modules& modules, const std::string& base,
                                   const Outset& outset, const Redactor& redactor,
                                   WorkPlaces places, RunResult& result);

// Stores the summary of saved work, until the seal has it.
absl::Status KeepUnrecorded(const RunDirectory& directory, const Redactor& redactor,
                            const RunResult& saved);
// Fills in `result` from what that stored, if the record does not have it.
void AddUnrecordedWork(const RunDirectory& directory, RunResult& result);

// Whether the run ended with work in its workspace that has not been saved.
bool HasUnsavedWork(const RunDirectory& directory, const RunResult& run);

// `run` with its work, which is first saved if the run ended before that.
absl::StatusOr<RunResult> WithWork(const ProjectStore& store, RunResult run);

// As Runs::Choose, and then that.
absl::StatusOr<RunResult> ChooseRunWithWork(const ProjectStore& store, std::string_view run);

// Removes all of a run's scratch files but those that WithWork needs.
void KeepOnlyUnsavedWork(const RunDirectory& directory);

// For a store that did not make the run's copy: the flat tree that its patch starts from, and its
// outset, with the objects that each needs.
absl::StatusOr<std::string> BaseWithSnapshot(const Modules& modules, const RunDirectory& directory);
absl::StatusOr<Outset> LoadOutset(const RunDirectory& directory, const Modules& modules,
                                  const std::string& base);

// Whether the agent's commits may hold a secret that a box was given.
bool CommitsInDoubt(const RunDirectory& directory, const RunResult& run);
// The same for the files of its steps, but for the last, which are the patch's.
bool StepsInDoubt(const RunDirectory& directory, const RunResult& run);

// Notes, in one of the run's files for that, that its work was taken, and so that of the runs
// before it. This only keeps `prune` from asking, so a state that cannot be written is no failure.
void MarkTaken(const RunStore& runs, const RunResult& run, const fs::path& mark,
               std::string_view how = {});

// As Runs::Checkout, or with a `step` as Runs::CheckoutStep.
absl::StatusOr<Strings> CheckOutRun(const ProjectStore& store, std::string_view run,
                                    const fs::path& directory, const std::string& savepoint,
                                    std::optional<uint64_t> step = {});

}  // namespace agentbox
