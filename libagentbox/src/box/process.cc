#include "box/process.h"

#include <sys/wait.h>

#include "base/thread.h"

namespace agentbox {
namespace {

using enum Outcome::Ending;

constexpr auto kGrace = std::chrono::seconds(2);

}  // namespace

Outcome OutcomeOf(int wait_status) {
  if (WIFEXITED(wait_status)) return {.ending = kExited, .code = WEXITSTATUS(wait_status)};
  return {.ending = kSignaled, .code = WTERMSIG(wait_status)};
}

Process::Process(std::unique_ptr<Streams> streams, const Limits& limits,
                 Streams::OnOutput on_output)
    : streams_(std::move(streams)),
      timeout_(limits.timeout),
      output_left_(limits.output),
      on_output_(std::move(on_output)) {}

absl::Status Process::Start(const HelperProcess& helper, std::span<const int> cgroups) {
  helper_ = &helper;
  started_ = Clock::now();
  helper.Send(protocol::Kind::kGo, 0, cgroups);
  ABX_LET(pump_, StartThread([this] { Pump(); }));
  return absl::OkStatus();
}

void Process::Pump() {
  const absl::Status status = streams_->Pump([this](Channel channel, std::string_view bytes) {
    const std::string_view within = bytes.substr(0, output_left_);
    output_left_ -= within.size();
    if (within.size() < bytes.size()) {
      NoteLimit("output");
      helper_->Kill();
    }
    return within.empty() ? absl::OkStatus() : Tell(channel, within);
  });
  NoteError(status);
  if (!status.ok()) helper_->Kill();
}

absl::Status Process::Tell(Channel channel, std::string_view bytes) const {
  return CallHost(on_output_, channel, bytes);
}

bool Process::NoteStop(Outcome::Ending ending, std::string_view limit) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return false;
  stopped_ = ending;
  limit_ = limit;
  return true;
}

void Process::NoteLimit(std::string_view limit) { NoteStop(kOverLimit, limit); }

void Process::NoteError(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  error_.Update(error);
}

bool Process::Terminate(Outcome::Ending ending, std::string_view limit) {
  if (!NoteStop(ending, limit)) return false;
  helper_->Send(protocol::Kind::kTerminate);
  const std::lock_guard lock(mutex_);
  kill_at_ = Clock::now() + kGrace;
  return true;
}

void Process::Cancel() {
  if (!Terminate(kCancelled, "")) helper_->Kill();
}

void Process::CheckTime() {
  if (absl::FromChrono(Clock::now() - started_) >= timeout_) Terminate(kTimedOut, "timeout");
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= kill_at_) helper_->Kill();
}

Outcome& Process::Ended(int wait_status) {
  outcome_ = OutcomeOf(wait_status);
  outcome_.elapsed = absl::FromChrono(Clock::now() - started_);
  return outcome_;
}

void Process::Drain() {
  if (!pump_.joinable()) return;
  streams_->Finish();
  pump_.join();
}

void Process::Conclude() {
  const std::lock_guard lock(mutex_);
  if (stopped_) {
    outcome_.ending = *stopped_;
    outcome_.limit = limit_;
  }
  result_ = error_.ok() ? absl::StatusOr<Outcome>(outcome_) : error_;
  concluded_.notify_all();
}

absl::StatusOr<Outcome> Process::Wait() {
  std::unique_lock lock(mutex_);
  while (!result_) concluded_.wait(lock);
  return *result_;
}

bool Process::WaitFor(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  return concluded_.wait_for(lock,
                             absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(24 * 365))),
                             [this] { return result_.has_value(); });
}

}  // namespace agentbox
