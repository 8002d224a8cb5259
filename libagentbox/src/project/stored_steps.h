#pragma once

// Reading a run's steps from the state directory, and checking what they name.

#include "project/run_store.h"
#include "record/told_steps.h"

namespace agentbox {

struct StoredSteps {
  // FailedPrecondition, with the reason, if the run has none.
  static absl::StatusOr<StoredSteps> Of(const RunStore& runs, const RunResult& run);
  // From a receipt with all events. It sets `verdict`, and the steps are
  // there only if it is good.
  static absl::StatusOr<StoredSteps> InReceipt(const fs::path& receipt, VerifyOptions options,
                                               Verification& verdict);

  absl::StatusOr<std::vector<Step>> Tell(const StepOptions& options = {}) const;
  // Each message that the events name, as one line.
  absl::Status WriteMessages(const ByteSink& sink) const;

  std::string run = {};
  StepEvents events = {};
  MessageFile messages = {};
};

// These three are as in Runs.
absl::StatusOr<std::vector<Step>> StepsOfRun(const RunStore& runs, std::string_view run,
                                             const StepOptions& options);
absl::StatusOr<std::vector<Step>> SearchSteps(const RunStore& runs, const fs::path& project,
                                              std::string_view text, std::string_view run);
absl::Status ExportMessages(const RunStore& runs, std::string_view run, const ByteSink& sink);

// DataLoss if a message or a savepoint that the run's steps name is not whole.
absl::Status CheckStoredSteps(const RunStore& runs, const std::string& id);

}  // namespace agentbox
