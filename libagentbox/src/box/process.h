#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "agentbox/box.h"
#include "box/launch.h"
#include "box/streams.h"

namespace agentbox {

Outcome OutcomeOf(int wait_status);

// The one command of a Box: its streams or terminal, its limits on time and output, and how it
// ended. Its thread only carries the streams, so a slow reader cannot put off a timeout.
class Process {
 public:
  using Clock = std::chrono::steady_clock;

  Process(std::unique_ptr<Streams> streams, const Limits& limits, Streams::OnOutput on_output);

  // For whoever asked for the command, once it has started. As in Box.
  Streams& streams() { return *streams_; }
  void Signal(int signal) const { helper_->Send(protocol::Kind::kSignal, signal); }
  void Cancel();
  absl::StatusOr<Outcome> Wait();
  bool WaitFor(absl::Duration timeout);

  // For its sandbox, in this order. `helper` must stay until Drain has returned.
  absl::Status Start(const HelperProcess& helper, std::span<const int> cgroups);
  void CheckTime();
  // The outcome so far, to which the sandbox adds what it knows.
  Outcome& Ended(int wait_status);
  // Carries the last of the output. It may be called again.
  void Drain();

  // Why the command is being killed. The first reason is reported, and an error outranks a limit.
  // Safe on any thread.
  void NoteLimit(std::string_view limit);
  void NoteError(const absl::Status& error);

  // Gives the reader of the output more, whatever its limit. Only after Drain.
  absl::Status Tell(Channel channel, std::string_view bytes) const;
  // Lets Wait return.
  void Conclude();

 private:
  // Asks the command to end, and has CheckTime kill it if it does not. False if it was already
  // being stopped.
  bool Terminate(Outcome::Ending ending, std::string_view limit);
  bool NoteStop(Outcome::Ending ending, std::string_view limit);
  void Pump();

  std::unique_ptr<Streams> streams_;
  absl::Duration timeout_;
  uint64_t output_left_;
  Streams::OnOutput on_output_;
  const HelperProcess* helper_ = nullptr;
  Clock::time_point started_;
  Outcome outcome_;

  std::mutex mutex_;
  std::condition_variable concluded_;
  std::optional<Outcome::Ending> stopped_;
  std::string limit_;
  Clock::time_point kill_at_ = Clock::time_point::max();
  absl::Status error_;
  std::optional<absl::StatusOr<Outcome>> result_;

  std::jthread pump_;
};

}  // namespace agentbox
