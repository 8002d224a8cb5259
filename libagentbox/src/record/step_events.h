#pragma once

// The events that tell a run in steps. They name messages by the SHA-256 of their lines in the
// run's file of messages.

#include "agentbox/steps.h"
#include "record/summary.h"

namespace agentbox {

void Fields(auto& field, Like<StepFile> auto& file) {
  field("path", file.path);
  field("change", file.change, Treat::kFixed);
  field("from", file.from, Treat::kTextOrNull);
  field("lines_added", file.lines_added);
  field("lines_removed", file.lines_removed);
}

void Fields(auto& field, Like<StepHost> auto& use) {
  field("host", use.host);
  field("port", use.port);
  field("outcome", use.outcome, Treat::kFixed);
}

// A call to a model has passed the broker.
struct ModelCalled {
  static constexpr std::string_view kKind = "model.call";
  uint64_t call = 0;                 // Its number in the run, from 1.
  Fixed purpose = {};                // `step`, `side`, `compaction`, `failed` or `unparsed`.
  uint64_t thread = 0;               // 0 for the agent itself, and a number for each subagent.
  Fixed api = {};                    // `chat`, `responses`, `messages` or `gemini`.
  std::string model = {};            // The one that was asked for.
  absl::Time started = {};           // When the request came.
  absl::Duration elapsed_ms = {};    // Until the reply ended.
  unsigned status = 0;               // The reply's, or 0 if none began.
  std::vector<Fixed> preamble = {};  // The tools on offer and the system's instructions.
  Omitted<uint64_t> follows = {};    // The call whose conversation it goes on with.
  std::vector<Fixed> messages = {};  // Each is a digest, or `FIRST+COUNT` of that call's.
  Omitted<uint64_t> omitted = {};    // How many before those are not kept, past 4,000 new ones.
  Omitted<Fixed> reply = {};         // The model's message.
  std::string reply_id = {};         // The provider's name for it.
  std::string stop = {};             // Why it ended, in the provider's word.
  bool redacted = false;             // Redaction changed its text or its tool calls.
  Usage usage = {};                  // As in the summary.
  Omitted<uint64_t> plays = {};      // In a playback: the recorded call that gave the reply.
  ABX_FIELDS(call, purpose, thread, api, model, started, elapsed_ms, status, preamble, follows,
             messages, omitted, reply, reply_id, stop, redacted, usage, plays)
};

// A step has ended. It is claimed unless it was cut at a call. Step 0 is the start.
struct StepTaken {
  static constexpr std::string_view kKind = "step";
  uint64_t step = 0;            // Its number.
  Fixed cut_by = {};            // `start`, `call`, `events`, `pause` or `mark`.
  absl::Time started = {};      // When it began.
  Omitted<uint64_t> call = {};  // The call whose reply it began with.
  Omitted<Fixed> said = {};     // Without one: a message with what the agent or the host said.
  bool parallel = false;        // Another step was under way too.
  Omitted<Fixed> tree = {};     // The git tree of the files afterwards, unless they were not saved.
  Omitted<Fixed> savepoint = {};     // The digest of the list of what changed, if anything did.
  bool last = false;                 // Its files are those of the patch, so it needs no savepoint.
  uint64_t file_count = 0;           // How many files differ from the step before.
  std::vector<StepFile> files = {};  // The first 500, each with `path`, `change` and its lines.
  Strings left_out = {};             // The first 50 changes that the savepoint lacks.
  uint64_t program_count = 0;        // How many programs started.
  std::vector<Prose> programs = {};  // The first 50 of them, cut at 300 bytes.
  std::vector<StepHost> hosts = {};  // Each with `host`, `port` and `outcome`.
  std::vector<StepFlag> flags = {};  // As in the summary.
  ABX_FIELDS(step, cut_by, started, call, said, parallel, tree, savepoint, last, file_count, files,
             left_out, program_count, programs, hosts, flags)

  Source source() const { return call || step == 0 ? Source::kObserved : Source::kClaimed; }
};

// In a search for a step: the checks were run on the files of one.
struct StepChecked {
  static constexpr std::string_view kKind = "step.checked";
  uint64_t step = 0;    // Its number in the run that is searched.
  bool passed = false;  // Whether the set-up and all checks did.
  ABX_FIELDS(step, passed)
};

}  // namespace agentbox
