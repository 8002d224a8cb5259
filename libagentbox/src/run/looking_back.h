#pragma once

// Work on the record of a run's steps. Each is recorded as a session of its own.

#include "run/runner.h"

namespace agentbox {

// As Runs::PlayBack and Runs::Bisect.
absl::StatusOr<Playback> PlayBack(const Runner& runner, const PlaybackOptions& options,
                                  RunObserver observer);
absl::StatusOr<Bisection> Bisect(const Runner& runner, const BisectOptions& options,
                                 RunObserver observer);

}  // namespace agentbox
