#pragma once

#include "agentbox/state.h"
#include "base/files.h"

namespace agentbox {

// A run's files in the state directory.
class RunDirectory {
 public:
  explicit RunDirectory(fs::path path) : path_(std::move(path)) {}
  RunDirectory(const State& state, std::string_view id) : path_(state.directory() / "runs" / id) {}

  // The run is live for as long as the descriptor is open.
  absl::StatusOr<UniqueFd> Create(const fs::path& project_root) const;
  bool IsLive() const;
  // Where the run was started.
  fs::path ReadProject() const;

  const fs::path& path() const { return path_; }
  fs::path project() const { return path_ / "project"; }
  fs::path patch() const { return path_ / "patch"; }
  // Every file that was written, and the agent's commits; see workspace/work.h.
  fs::path kept() const { return path_ / "kept"; }
  // The summary of those two, until the seal has it.
  fs::path unrecorded() const { return path_ / "unrecorded"; }
  // Each of these two says that the work was taken that way.
  fs::path applied() const { return path_ / "applied"; }
  fs::path checked_out() const { return path_ / "checked-out"; }
  // A patch with the uncommitted changes that it started from.
  fs::path snapshot() const { return path_ / "snapshot"; }
  // What a replay needs beyond the summary.
  fs::path request() const { return path_ / "request"; }
  // For a run that a worker made: the statements that it signed.
  fs::path envelopes() const { return path_ / "envelopes"; }
  // In the last of several tries: the id of the best.
  fs::path best() const { return path_ / "best"; }
  // A named pipe of a live run. Each byte that is written to it is one request to cancel.
  fs::path cancel() const { return path_ / "cancel"; }
  // The socket of a live session's keeper.
  fs::path keeper() const { return path_ / "keeper"; }
  // A live session's savepoints. Its forks have links to the same file.
  fs::path savepoints() const { return path_ / "savepoints"; }
  // For one that has no base commit: the ids of the two savepoints between which its patch is made.
  fs::path first_savepoint() const { return path_ / "first-savepoint"; }
  fs::path last_savepoint() const { return path_ / "last-savepoint"; }

  // Removed at the end, unless the work could not be saved.
  fs::path scratch() const { return path_ / "scratch"; }
  fs::path workspace() const { return scratch() / "workspace"; }
  // How that was when work began.
  fs::path outset() const { return scratch() / "outset"; }
  // An earlier run's patch, which was part of it.
  fs::path given() const { return scratch() / "given"; }
  fs::path inbound() const { return scratch() / "inbound"; }

 private:
  fs::path path_;
};

}  // namespace agentbox
