#pragma once

#include "record/step_events.h"

namespace agentbox {

// Adds a step, or the model of a call that makes one, to a run's summary.
void NoteStep(const StepTaken& step, RunResult& summary);
void NoteModel(const std::string& model, RunResult& summary);

// A run with no seal has only the summary of its start. This adds the hosts, steps and models that
// its events tell of, and leaves a sealed run as it is.
absl::Status AddWhatHappened(const Journal& journal, RunResult& run);

}  // namespace agentbox
