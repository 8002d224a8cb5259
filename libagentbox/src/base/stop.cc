#include "base/stop.h"

#include <list>
#include <optional>

#include <absl/container/inlined_vector.h>

#include "base/error.h"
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
      ABX_ASSIGN_OR_RETURN(Flag made, Flag::Create());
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
  absl::InlinedVector<pollfd, 8> all(polls.begin(), polls.end());
  ABX_ASSIGN_OR_RETURN(const int stopped, stop.shared_ ? stop.shared_->Descriptor() : -1);
  all.push_back({stopped, POLLIN, 0});
  const int ready = Retry([&] {
    if (at == absl::InfiniteFuture()) return poll(all.data(), all.size(), -1);
    const timespec left = absl::ToTimespec(std::max(at - absl::Now(), absl::ZeroDuration()));
    return ppoll(all.data(), all.size(), &left, nullptr);
  });
  if (ready < 0) return Errno("wait");
  std::copy_n(all.begin(), polls.size(), polls.begin());
  return ready == 0 || all.back().revents != 0 ? Ended() : absl::OkStatus();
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
