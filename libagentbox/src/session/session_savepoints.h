#pragma once

#include "project/plain_work.h"
#include "session/live_sandbox.h"

namespace agentbox {

// A live session's savepoints, on its record. Safe on any thread.
class SessionSavepoints {
 public:
  SessionSavepoints(RecordedSession& session, LiveSandbox& sandbox);

  // One of these two comes first, once the session's workspace has been made and before any
  // process. For a session with no base commit, this one settles where its patch starts. With
  // `copy`, it first fills the workspace from the project.
  absl::Status Begin(bool copy);
  // Gives a fork the files of a savepoint of `parent`, and a copy of its HOME.
  absl::Status Inherit(SessionSavepoints& parent, const std::string& savepoint);

  // As in LiveSession.
  absl::StatusOr<Savepoint> Save();
  absl::StatusOr<Savepoint> Restore(const std::string& savepoint);
  absl::StatusOr<std::string> Diff(const std::string& from, const std::string& to);
  // The id of one that may be used, which is taken now if `savepoint` is empty.
  absl::StatusOr<std::string> Choose(const std::string& savepoint);
  // Waits for the call that is under way, and refuses later ones.
  void Close();

 private:
  absl::StatusOr<ObjectFile*> Objects();
  absl::StatusOr<Hash> Find(const std::string& savepoint);
  absl::StatusOr<TreeSaver::Saved> Scan(int root);
  absl::StatusOr<Savepoint> Announce(const TreeSaver::Saved& saved, bool durable);
  absl::Status CopyTooLarge(const fs::path& from, const Strings& left_out);

  RecordedSession& session_;
  LiveSandbox& sandbox_;
  std::mutex mutex_;
  bool closed_ = false;
  std::optional<ObjectFile> objects_;
  TreeSaver saver_;
  std::map<Hash, Strings> known_;  // Each with what it left out.
};

}  // namespace agentbox
