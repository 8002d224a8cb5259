#pragma once

// The one way to ask work to stop, and to bound a wait.
//
//   StopSource stop;
//   std::jthread worker([token = stop.token()] { Receive(socket, buffer, {.stop = token}); });
//   stop.Stop();

#include <poll.h>

#include <condition_variable>
#include <mutex>
#include <span>
#include <stop_token>

#include <absl/time/clock.h>

#include "base/common.h"

namespace agentbox {

// Tells whether a StopSource has stopped. Cheap to copy, safe on any thread, and valid after its
// source has gone. The default one never stops.
class StopToken {
 public:
  StopToken() = default;

  bool stopped() const { return standard().stop_requested(); }
  // For std::stop_callback.
  std::stop_token standard() const;

 private:
  friend class StopSource;
  friend struct Deadline;
  struct Shared;

  std::shared_ptr<Shared> shared_;
};

// Copies share one state.
class StopSource {
 public:
  StopSource();
  // One that also stops when any of `parents` does.
  static StopSource Under(std::vector<StopToken> parents);

  void Stop() const;
  bool stopped() const { return token_.stopped(); }
  const StopToken& token() const { return token_; }

 private:
  StopToken token_;
};

// When a wait gives up: with Cancelled once `stop` has stopped, and with DeadlineExceeded at `at`.
struct Deadline {
  static Deadline After(absl::Duration duration, StopToken stop = {}) {
    return {std::move(stop), absl::Now() + duration};
  }
  // This one, or `duration` from now if that is sooner.
  Deadline Within(absl::Duration duration) const {
    return {stop, std::min(at, absl::Now() + duration)};
  }

  // OK while there is time.
  absl::Status Check() const;
  // Until one of `polls` is ready. A stop outranks that.
  absl::Status Poll(std::span<pollfd> polls) const;
  absl::Status Await(int fd, int16_t events) const;
  // Until `ready` holds. It is called with the lock held.
  template <typename Ready>
  absl::Status Await(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
                     const Ready& ready) const {
    const absl::Duration left =
        std::clamp(at - absl::Now(), absl::ZeroDuration(), absl::Hours(24 * 365 * 50));
    return changed.wait_for(lock, stop.standard(), absl::ToChronoNanoseconds(left), ready)
               ? absl::OkStatus()
               : Ended();
  }
  // A back-off between tries of something that cannot be watched. False if the wait is over.
  bool Pause(absl::Duration duration) const;

  StopToken stop = {};
  absl::Time at = absl::InfiniteFuture();

 private:
  absl::Status Ended() const;
};

}  // namespace agentbox
