#pragma once

// Steps as a reader wants them, from a run's events and messages.

#include "record/message_file.h"
#include "record/step_events.h"

namespace agentbox {

struct StepEvents {
  void Add(const Event& event);
  // The messages that they name, each once, in order.
  Strings Digests() const;

  std::map<uint64_t, ModelCalled> calls = {};  // By their numbers.
  std::vector<StepTaken> steps = {};           // From step 0, if there are any.
  std::string agent_command = {};              // As one line of shell.
  bool had_terminal = false;                   // A person drove the agent.
};

// From step 1, with those that have not ended. DataLoss if a message that is needed is not whole.
absl::StatusOr<std::vector<Step>> TellSteps(const std::string& run, const StepEvents& events,
                                            const MessageFile& messages,
                                            const StepOptions& options);

// The messages of a call's request that came after the model's last.
absl::StatusOr<std::vector<ModelMessage>> NewsOf(const ModelCalled& call,
                                                 const MessageFile& messages);

// With only the start of what was said, and the gist of each call.
Step OutlineOf(Step step);

// Why the model did what it did there, in one line of its own words.
std::string ReasonOf(const Step& step);

}  // namespace agentbox
