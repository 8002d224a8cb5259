#pragma once

// A run step by step. Plain values; their text has been redacted, except for the lines of a file.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/journal.h"
#include "agentbox/result.h"
#include "agentbox/session.h"

namespace agentbox {

struct StepFile {
  std::string path = {};
  std::string change = {};   // "added", "modified", "deleted" or "renamed".
  std::string from = {};     // A renamed file's old path.
  uint64_t lines_added = 0;  // Both are 0 for a binary file.
  uint64_t lines_removed = 0;
};

struct StepCall {
  std::string id = {};
  std::string name = {};
  std::string input = {};  // JSON, or the text for a tool that takes text.
  std::string gist = {};   // The command, or the tool's name and what it was used on.
  std::optional<std::string> result = {};  // As the model was told it, if it was.
  bool failed = false;
};

struct StepHost {
  std::string host = {};
  uint16_t port = 0;  // 0 for a DNS query.
  std::string outcome =
      {};  // "connected", "failed", "refused", or "allowed" for the provider's use.
};

// A call to the model that was no step.
struct SideCall {
  std::string kind = {};  // "side", "compaction", "failed" or "unparsed".
  std::string model = {};
  std::string said = {};
  Usage usage = {};
};

// One reply of the model, and what the agent did until it next called the model.
struct AGENTBOX_EXPORT Step {
  std::string ToJson() const;

  std::string run = {};
  uint64_t number = 0;  // From 1. Step 0 stands for the files with which the run began.
  Source source = Source::kObserved;
  // "call" at the broker; or "events", "pause" or "mark", which are claimed. It is "open" while the
  // step is under way, or if the run was killed in it.
  std::string cut_by = {};
  uint64_t thread = 0;    // 0 for the agent itself, and a number for each subagent.
  bool parallel = false;  // Another step was under way too, and the files may be that one's work.
  absl::Time started = {};
  std::string model = {};
  std::string prompt = {};  // What the model was asked since the step before, if anything.
  std::string said = {};
  std::string thought = {};
  std::vector<StepCall> calls = {};
  // The git tree of the files afterwards, as in PatchSummary. Empty if they were not saved.
  std::string tree = {};
  uint64_t file_count = 0;
  std::vector<StepFile> files = {};        // At most the first 500.
  std::vector<std::string> left_out = {};  // Changes that its savepoint lacks; at most 50.
  uint64_t program_count = 0;
  std::vector<std::string> programs = {};  // The first 50, as lines of shell.
  std::vector<StepHost> hosts = {};        // Besides the model's.
  Usage usage = {};                        // Without the side calls'.
  std::vector<SideCall> side_calls = {};
  std::vector<StepFlag> flags = {};
};

struct StepOptions {
  std::optional<uint64_t> only = {};
  bool brief = false;  // Without prompts and results, which is quicker.
};

// A line of a file as the run left it.
struct AGENTBOX_EXPORT BlamedLine {
  std::string ToJson() const;

  uint64_t line = 0;  // From 1.
  std::string text = {};
  uint64_t step = 0;        // The last to change it; 0 for a run that this one went on from.
  std::string reason = {};  // What the model said there, or else what it called.
};

struct BisectOptions {
  std::string run = "last";
  std::optional<std::vector<std::string>> checks = {};  // In place of the run's.
  Grants grants = {};
  std::stop_token stop = {};
};

struct AGENTBOX_EXPORT Bisection {
  std::string ToJson() const;

  std::string run = {};
  std::string id = {};                // That of the search's own record.
  std::optional<uint64_t> step = {};  // Empty if every step that was tried gave the same.
  bool passes = false;  // At the end. So the step fixed the checks, or else broke them.
  std::vector<uint64_t> passed = {};  // The steps that were tried.
  std::vector<uint64_t> failed = {};
};

struct PlaybackOptions {
  std::string run = "last";
  // In place of `run`: one that was exported with its steps, and the key that must have signed it.
  std::filesystem::path receipt = {};
  std::string signer = {};
  std::string command = {};  // In place of the agent's, as in RunOptions.
  std::vector<std::string> args = {};
  Grants grants = {};  // Hosts are only for the set-up.
  std::stop_token stop = {};
};

struct AGENTBOX_EXPORT Playback {
  std::string ToJson() const;

  std::string run = {};
  std::string id = {};  // That of the playback's own record.
  bool same = false;    // The agent got to the end with the same files, and ended no worse.
  uint64_t steps = 0;   // How many were played.
  std::optional<uint64_t> step = {};  // The first of the run's that differs, even if `same`.
  std::string why = {};
};

// As VerifyReceiptFile, and the verdict is kAltered too unless each line of `messages` is a message
// whose digest an event of the receipt has.
AGENTBOX_EXPORT absl::StatusOr<Verification> VerifyMessages(const std::filesystem::path& receipt,
                                                            const std::filesystem::path& messages,
                                                            const VerifyOptions& options = {});

}  // namespace agentbox
