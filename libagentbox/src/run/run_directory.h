#pragma once

#include "base/files.h"

namespace agentbox {

// A run's files in the state directory:
//   project      where it was started; locked for as long as the run is alive
//   patch
//   kept/        every file that was written, and the agent's commits; see workspace/work.h
//   unrecorded   the summary of those two, until the seal has it
//   applied      each of these two says that the work was taken that way
//   checked-out
//   snapshot     a patch with the uncommitted changes that it started from
//   request      what a replay needs beyond the summary
//   envelopes    for a run that a worker made: the statements that it signed
//   best         in the last of several tries: the id of the best
//   cancel       put there by another process, to ask for that
//   scratch/     removed at the end, unless the work could not be saved
//     workspace
//     outset     how that was when work began
//     given      an earlier run's patch, which was part of it
class RunDirectory {
 public:
  static absl::StatusOr<RunDirectory> Create(const fs::path& path, const fs::path& project);

  static fs::path ProjectOf(const fs::path& path);
  // Whether the process that records the run still lives.
  static bool IsLive(const fs::path& path);
  static fs::path PatchIn(const fs::path& path) { return path / "patch"; }
  static fs::path SnapshotIn(const fs::path& path) { return path / "snapshot"; }
  static fs::path RequestIn(const fs::path& path) { return path / "request"; }
  static fs::path EnvelopesIn(const fs::path& path) { return path / "envelopes"; }
  static fs::path BestIn(const fs::path& path) { return path / "best"; }
  static fs::path CancelIn(const fs::path& path) { return path / "cancel"; }
  static fs::path KeptIn(const fs::path& path) { return path / "kept"; }
  static fs::path UnrecordedIn(const fs::path& path) { return path / "unrecorded"; }
  static fs::path AppliedIn(const fs::path& path) { return path / "applied"; }
  static fs::path CheckedOutIn(const fs::path& path) { return path / "checked-out"; }
  static fs::path ScratchIn(const fs::path& path) { return path / "scratch"; }
  static fs::path WorkspaceIn(const fs::path& path) { return ScratchIn(path) / "workspace"; }
  static fs::path OutsetIn(const fs::path& path) { return ScratchIn(path) / "outset"; }
  static fs::path GivenIn(const fs::path& path) { return ScratchIn(path) / "given"; }

  fs::path inbound() const { return scratch() / "inbound"; }
  fs::path scratch() const { return ScratchIn(path_); }
  const fs::path& path() const { return path_; }
  void Release() { lock_.Reset(); }

 private:
  RunDirectory(fs::path path, UniqueFd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  fs::path path_;
  UniqueFd lock_;
};

}  // namespace agentbox
