#pragma once

#include <mutex>

#include "agentbox/egress.h"
#include "base/stop.h"

namespace agentbox {

// A route's key as it is now: a fixed one, what its command prints, or a token for its Google
// credentials. Safe on any thread.
class KeySource {
 public:
  explicit KeySource(BrokerRoute route) : route_(std::move(route)) {}

  // FailedPrecondition says why there is none, and never quotes a credential.
  absl::StatusOr<std::string> Get(const StopToken& stop);

 private:
  BrokerRoute route_;
  std::mutex mutex_;
  std::string key_;
  absl::Time stale_at_ = absl::InfinitePast();
};

}  // namespace agentbox
