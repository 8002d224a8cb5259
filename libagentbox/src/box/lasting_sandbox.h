#pragma once

#include <shared_mutex>

#include "box/sandbox.h"

namespace agentbox {

// A Sandbox that takes one process after another, with a thread that serves it. Passing a limit
// ends it, as it does any. Safe on any thread.
class LastingSandbox {
 public:
  // The spec's command is not used. The privileges' `ended` and `warn` are as for a Box.
  static absl::StatusOr<std::unique_ptr<LastingSandbox>> Start(BoxSpec spec,
                                                               const BoxPrivileges& privileges,
                                                               BoxObserver observer);
  ~LastingSandbox() { Close().IgnoreError(); }

  // Has a shepherd forked for the spec's command, and returns its socket; see protocol.h. `report`
  // is a shell's kReportFd, or -1.
  absl::StatusOr<UniqueFd> Spawn(const BoxSpec& spec, std::array<int, 3> streams, int report);
  // Adds what the sandbox knows of how a process ended. An error is what the sandbox was killed
  // for.
  absl::Status Judge(Outcome& outcome);

  // The socket of a file worker; see file_protocol.h. One that has answered may be handed back.
  absl::StatusOr<UniqueFd> HireFileWorker();
  void ReleaseFileWorker(UniqueFd worker);
  // The workspace as the box sees it, with the mounts that guard it.
  absl::StatusOr<UniqueFd> OpenWorkspace();

  // Whether a program of the box listens on that port.
  absl::StatusOr<bool> Listens(uint16_t port);
  // These three are as in Gate.
  absl::StatusOr<uint16_t> Publish(uint16_t port);
  absl::Status Reserve(const EgressRules& rules);
  absl::Status Allow(const EgressRules& rules);
  // Whether anything runs in it, apart from a file worker that waits.
  bool IsBusy();

  // Whether it has ended or is being killed, and the limit that this was for, if any.
  bool ended();
  std::string limit();
  // Kills it, and returns once nothing of it is left, with the error that it was killed for.
  absl::Status Close();

 private:
  LastingSandbox(std::unique_ptr<Sandbox> sandbox, Flag work, StopSource ended)
      : sandbox_(std::move(sandbox)), work_(std::move(work)), ended_(std::move(ended)) {}

  void Supervise(const BoxPrivileges& privileges);
  absl::StatusOr<UniqueFd> Fork(protocol::Kind kind, std::vector<int> fds);
  void NoteWork();
  int Rest();
  // Calls `work` unless the sandbox has been closed.
  template <typename Work>
  auto WhileOpen(const Work& work) -> decltype(work());

  std::unique_ptr<Sandbox> sandbox_;
  Flag work_;
  StopSource ended_;
  std::shared_mutex closing_;
  bool closed_ = false;

  std::mutex mutex_;
  std::chrono::steady_clock::time_point worked_at_;
  bool resting_ = false;
  UniqueFd spare_worker_;

  std::once_flag joined_;
  std::jthread thread_;
};

}  // namespace agentbox
