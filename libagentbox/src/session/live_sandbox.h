#pragma once

#include "record/live_events.h"
#include "session/process_carrier.h"
#include "session/recorded_session.h"

namespace agentbox {

// A live session's sandbox, with its ports and its grants. If it ends, as at a limit, the next use
// gets a new one. Safe on any thread.
class LiveSandbox {
 public:
  LiveSandbox(RecordedSession& session, CallTap tap) : session_(session), tap_(std::move(tap)) {}

  absl::StatusOr<std::shared_ptr<RunningSandbox>> Current();
  // In place, the box's mounts keep whoever uses this from what the box may not read or change.
  absl::StatusOr<UniqueFd> OpenWorkspace();
  // The same in the latest sandbox, ended or not. It does not wait, so the gate's threads may call
  // it.
  absl::StatusOr<UniqueFd> OpenLatestWorkspace();
  // The grants stay as they are while this is held.
  std::shared_lock<std::shared_mutex> HoldGrants() { return std::shared_lock(grants_mutex_); }
  // Returns once nothing of it is left, and refuses further use.
  absl::Status Close();

  // As in LiveSession.
  absl::StatusOr<std::string> WaitForPort(uint16_t port, absl::Duration patience,
                                          const StopToken& stop);
  absl::Status Grant(const Grants& grants);
  absl::Status Revoke(const Revocation& revocation);

 private:
  absl::Status Build();
  absl::Status Change(const BoxSpec& wanted, const GrantsChanged& event);
  void NoteGranted(const BoxSpec& spec, const BoxSetup& setup);

  RecordedSession& session_;
  CallTap tap_;
  std::shared_mutex grants_mutex_;
  std::mutex mutex_;
  std::shared_ptr<RunningSandbox> current_;
  bool closed_ = false;
  std::mutex workspace_mutex_;
  UniqueFd workspace_;  // In place.
  std::set<uint16_t> published_;
  // All that it has ever been granted, which is what the summary must say.
  std::optional<std::pair<BoxSpec, BoxSetup>> widest_;
};

}  // namespace agentbox
