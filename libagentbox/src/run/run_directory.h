#pragma once

#include "base/files.h"

namespace agentbox {

// A run's files in the state directory:
//   project   where it was started; locked for as long as the run is alive
//   patch
//   snapshot  a patch with the uncommitted changes that it started from
//   request   what a replay needs beyond the summary
//   envelopes for a run that a worker made: the statements that it signed
//   best      in the last of several tries: the id of the best
//   cancel    put there by another process, to ask for that
//   scratch/  workspaces, removed at the end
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
  static fs::path ScratchIn(const fs::path& path) { return path / "scratch"; }

  fs::path patch() const { return PatchIn(path_); }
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
