#pragma once

#include "session/executor.h"
#include "session/spool.h"

namespace agentbox {

// One numbered command of a live session: its output on the way to the record and to its readers,
// and its result. It is a process, or what a shell was given. Safe on any thread.
class LiveCommand {
 public:
  struct Options {
    ProcessInfo info;
    size_t capture = 0;
    absl::Duration timeout = absl::InfiniteDuration();
    fs::path spool = {};  // A directory. Empty if nobody will Read.
  };

  LiveCommand(Recorder& recorder, const Options& options);

  const ProcessInfo& info() const { return info_; }
  bool in_foreground() const { return !spool_; }
  // As the shepherd takes it.
  int timeout_milliseconds() const;
  bool ended();
  // The first reason counts.
  void NoteStop(Outcome::Ending ending, std::string_view limit = {});
  void NoteError(const absl::Status& error);

  // As in LiveProcess.
  absl::StatusOr<CommandResult> Wait(const Deadline& deadline);
  absl::StatusOr<OutputPiece> Read(const Deadline& deadline);

  // For the thread that carries its output, until it calls Conclude.
  OutputLog& log() { return *log_; }
  // Records the end, and lets Wait return.
  void Conclude(Outcome outcome, Executor& executor, Refusals& refusals);

 private:
  absl::Status Keep(Channel channel, std::string_view bytes);

  ProcessInfo info_;
  absl::Duration timeout_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::unique_ptr<OutputLog> log_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::optional<Spool> spool_;
  std::optional<Outcome::Ending> stopped_;
  std::string limit_;
  absl::Status error_;
  std::optional<absl::StatusOr<CommandResult>> result_;
};

}  // namespace agentbox
