#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "box/layout.h"
#include "run/output_log.h"
#include "run/policy.h"
#include "run/recorder.h"

namespace agentbox {

// One box to run on the record.
struct Step {
  std::string_view role;  // "agent", "command", "tool", "setup", "baseline" or "check".
  BoxSpec spec;
  std::string input = {};
  size_t capture = 0;
  bool show_stdout = true;
  // Unset means raw on a terminal, which is typed at; masked for a "command", whose caller reads
  // it; and otherwise redacted, since the rest is the run's log.
  std::optional<Shown> shown = {};
  // Sees standard output before redaction, and then an empty piece at its end.
  std::function<absl::Status(std::string_view)> tap = {};
  std::function<absl::Status(const ModelCall&)> on_usage = {};
  Cancelled stop = {};  // Kills this box alone.
  fs::path door = {};   // These three are as in BoxPrivileges.
  std::map<std::string, std::string> files = {};
  OnLookup on_lookup = {};
};

// Runs a session's boxes and records what happens in them. Safe on any thread.
class Executor {
 public:
  // It cancels itself once `cancel_file` exists.
  Executor(Recorder& recorder, BoxPrivileges privileges, const Policy& policy, fs::path cancel_file)
      : recorder_(recorder),
        privileges_(std::move(privileges)),
        cancel_file_(std::move(cancel_file)),
        notes_(policy.notes),
        output_left_(policy.box.limits.output) {}

  // Has a person asked about hosts that are not allowed. Call it before any box starts.
  void AskAboutHosts(Attendant& attendant) { approver_ = &attendant; }

  absl::StatusOr<CommandResult> Run(Step step);
  // For the library's own questions about a workspace. Returns the output; nothing is recorded.
  absl::StatusOr<std::string> Ask(BoxSpec spec) const;

  void Cancel();
  // Also looks for the file.
  bool cancelled() const;
  void Resize(TerminalSize size);

  // What the first agent or command was really given, or else the first box; null if none has run.
  Json enforced_policy() const;

 private:
  BoxObserver Observe(const Step& step, uint64_t number, OutputLog& log, const StopSource& ended);
  absl::StatusOr<Outcome> Supervise(const Box& box, const Step& step, OutputLog& log);

  Recorder& recorder_;
  BoxPrivileges privileges_;
  Attendant* approver_ = nullptr;
  fs::path cancel_file_;
  Json notes_;
  mutable std::mutex mutex_;
  std::set<const Box*> running_;
  uint64_t commands_ = 0;
  uint64_t output_left_;
  bool cancelled_ = false;
  std::optional<TerminalSize> size_;
  Json enforced_policy_;
  bool worked_ = false;
};

}  // namespace agentbox
