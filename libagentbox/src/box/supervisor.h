#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "agentbox/box.h"
#include "box/launch.h"
#include "box/limiter.h"
#include "box/streams.h"
#include "egress/gate.h"

namespace agentbox {

class DiskWatch;
class WorkspaceGuard;

// Watches over one box from outside it. One thread carries the streams and another holds the
// limits, so that a slow reader of the output cannot put off a timeout.
class Box::Impl {
 public:
  static absl::StatusOr<std::unique_ptr<Impl>> Start(const BoxSpec& spec,
                                                     const BoxPrivileges& privileges,
                                                     BoxObserver observer);
  ~Impl();

  absl::StatusOr<Outcome> Wait();
  bool WaitFor(absl::Duration patience);
  void Signal(int signal) const { helper_->Send(protocol::Kind::kSignal, signal); }
  void Cancel();
  Streams& streams() { return *streams_; }

 private:
  using Clock = std::chrono::steady_clock;

  Impl(const Limits& limits, std::string_view name, BoxObserver observer);

  absl::Status Begin(const BoxSpec& spec, const BoxPrivileges& privileges);
  absl::Status StartGate(EgressRules rules, Network network, GateSockets sockets);
  absl::Status StartDiskWatch(const Layout& layout, const BoxPrivileges& privileges);
  bool MayAllocate(dev_t device, uint64_t bytes);
  void Warn(const std::string& warning);
  absl::Status DeliverWarnings();
  void Monitor();
  bool TakeMessage();
  void CheckLimits();
  void Conclude();
  absl::Status TakeOutput(Channel channel, std::string_view bytes);
  void TakeUsage(const ModelCall& call);

  // The first reason to stop is the one that is reported.
  void Stop(Outcome::Ending ending, std::string_view limit, bool gently);
  // Kills the box if `status` is an error, and returns it.
  absl::Status StopOnError(absl::Status status);

  Limits limits_;
  BoxObserver observer_;
  Limiter limiter_;
  std::unique_ptr<Streams> streams_;
  std::unique_ptr<HelperProcess> helper_;
  std::mutex socket_mutex_;
  StopSource ended_;
  StopSource over_;
  std::function<absl::Status(const std::string&)> warn_;
  OnLookup on_lookup_;
  bool has_terminal_ = false;
  UniqueFd proc_;
  UniqueFd tmp_;
  UniqueFd watcher_;
  fs::path root_;
  Clock::time_point started_;
  uint64_t output_bytes_ = 0;
  std::atomic<uint64_t> tokens_ = 0;
  std::optional<int> wait_status_;

  std::mutex mutex_;
  std::condition_variable concluded_;
  std::optional<Outcome::Ending> stopped_;
  std::string limit_;
  Clock::time_point kill_at_ = Clock::time_point::max();
  absl::Status error_;
  std::vector<std::string> warnings_;
  std::optional<absl::StatusOr<Outcome>> result_;

  std::unique_ptr<Gate> gate_;
  std::unique_ptr<WorkspaceGuard> guard_;
  std::unique_ptr<DiskWatch> disk_;
  std::jthread pump_;
  std::jthread monitor_;
};

// The rest of the library's way in.
class BoxAccess {
 public:
  static absl::StatusOr<Box> Start(const BoxSpec& spec, const BoxPrivileges& privileges,
                                   BoxObserver observer);
};

}  // namespace agentbox
