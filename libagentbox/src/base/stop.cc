#include "base/stop.h"

#include <list>

#include <absl/container/inlined_vector.h>

#include "base/fd.h"

namespace agentbox {

struct StopToken::Shared {
  void Stop() {
    source.request_stop();
    const std::lock_guard lock(mutex);
    if (flag) flag->Raise();
  }

  // Made at the first poll, since most sources never meet one.
  absl::StatusOr<int> Descriptor() {
    const std::lock_guard lock(mutex);
    if (!flag) {
      ABX_LET(Flag made, Flag::Create());
      if (source.stop_requested()) made.Raise();
      return flag.emplace(std::move(made)).fd();
    }
    return flag->fd();
  }

  std::stop_source source;
  std::mutex mutex;
  std::optional<Flag> flag;
  std::vector<StopToken> parents;  // Held, so that their own parents are still heard.
  std::list<std::stop_callback<std::function<void()>>> links;
};

std::stop_token StopToken::standard() const {
  return shared_ ? shared_->source.get_token() : std::stop_token();
}

StopSource::StopSource() { token_.shared_ = std::make_shared<StopToken::Shared>(); }

StopSource StopSource::Under(std::vector<StopToken> parents) {
  StopSource child;
  StopToken::Shared& shared = *child.token_.shared_;
  shared.parents = std::move(parents);
  for (const StopToken& parent : shared.parents)
    shared.links.emplace_back(parent.standard(), [&shared] { shared.Stop(); });
  return child;
}

void StopSource::Stop() const { token_.shared_->Stop(); }

absl::Status Deadline::Ended() const {
  return stop.stopped() ? absl::CancelledError("stopped")
                        : absl::DeadlineExceededError("timed out");
}

absl::Status Deadline::Check() const {
  return stop.stopped() || absl::Now() >= at ? Ended() : absl::OkStatus();
}

absl::Status Deadline::Poll(std::span<pollfd> polls) const {
  const absl::StatusOr<int> stopped = stop.shared_ ? stop.shared_->Descriptor() : -1;
  absl::InlinedVector<pollfd, 8> all(polls.begin(), polls.end());
  all.push_back({stopped.value_or(-1), POLLIN, 0});
  // A process that is out of descriptors has to look for the stop now and then.
  const absl::Duration longest = stopped.ok() ? absl::Hours(24) : absl::Milliseconds(25);
  int ready = 0;
  do {
    const bool timed = at != absl::InfiniteFuture() || !stopped.ok();
    const timespec left = absl::ToTimespec(
        timed ? std::clamp(at - absl::Now(), absl::ZeroDuration(), longest) : longest);
    ready = ppoll(all.data(), all.size(), timed ? &left : nullptr, nullptr);
    if (ready < 0 && errno != EINTR) return Errno("wait");
  } while (ready <= 0 && Check().ok());
  std::copy_n(all.begin(), polls.size(), polls.begin());
  return ready <= 0 || stop.stopped() ? Ended() : absl::OkStatus();
}

absl::Status Deadline::Await(int fd, int16_t events) const {
  pollfd one{fd, events, 0};
  return Poll({&one, 1});
}

bool Deadline::Pause(absl::Duration duration) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  Within(duration).Await(never, lock, [] { return false; }).IgnoreError();
  return Check().ok();
}

}  // namespace agentbox
