#include "session/process_carrier.h"

#include <unistd.h>

#include <csignal>

#include "base/thread.h"
#include "session/shell_script.h"

namespace agentbox {

using protocol::Kind;

void ProcessCarrier::Send(Kind kind, int value) const {
  protocol::Send(shepherd_.get(), {.kind = kind, .value = value});
}

// Returns the terminal's master, if it has one.
absl::StatusOr<UniqueFd> ProcessCarrier::AwaitReady() {
  std::optional<HelperMessage> ready = ReceiveMessage(shepherd_.get());
  if (!ready) return absl::UnavailableError("the sandbox ended as the command started; try again");
  if (ready->message.kind == Kind::kFailed)
    return SystemError(ready->message.value, ready->message.text.data());
  return ready->fds.empty() ? UniqueFd() : std::move(ready->fds[0]);
}

absl::Status ProcessCarrier::Start(const BoxSpec& spec, UniqueFd input, const RecordStart& record) {
  input_ = std::move(input);
  ABX_LET(streams_, Streams::Create(spec.input));
  Pipe reports;
  if (main_->info().is_shell) {
    ABX_LET(reports, Pipe::Create());
    is_bash_ = spec.argv[0].ends_with("bash");
    ABX_TRY(streams_->Write(ShellPrologue(is_bash_)));
  }
  reports_ = std::move(reports.read);
  ABX_LET(shepherd_, sandbox_->box->Spawn(spec, streams_->box_ends(), reports.write.get()));
  ABX_TRY(record());
  const auto begin = [this]() -> absl::Status {
    ABX_LET(UniqueFd terminal, AwaitReady());
    Send(Kind::kGo, main_->timeout_milliseconds());
    ABX_TRY(streams_->Connect(std::move(terminal)));
    ABX_LET(thread_, StartThread([this] { Carry(); }));
    return absl::OkStatus();
  };
  const absl::Status begun = begin();
  if (!begun.ok()) main_->Conclude({.code = 125}, executor_, sandbox_->refusals);
  return begun;
}

absl::Status ProcessCarrier::Give(const std::shared_ptr<LiveCommand>& command,
                                  std::string_view script, const RecordStart& record) {
  const uint64_t shell = main_->info().id;
  const std::lock_guard one_at_a_time(giving_);
  if (const std::shared_ptr<LiveCommand> busy = Given()) {
    return Unready("shell ", shell, " is still running command ", busy->info().id,
                   "; wait for that, end it, or open another shell");
  }
  std::unique_lock lock(mutex_);
  if (ended_) return Unready("shell ", shell, " has ended; open a new one");
  // Under the lock, so that the end of the shell finds it either recorded or refused.
  Send(Kind::kMark, command->timeout_milliseconds());
  if (absl::Status recorded = record(); !recorded.ok()) {
    Send(Kind::kUnmark);
    return recorded;
  }
  given_ = command;
  marked_ = false;
  changed_.wait(lock, [this] { return marked_ || ended_; });
  lock.unlock();
  // If the shell has gone, the command ends as that did.
  streams_->Write(ShellStep(is_bash_, script)).IgnoreError();
  return absl::OkStatus();
}

std::shared_ptr<LiveCommand> ProcessCarrier::Given() {
  const std::lock_guard lock(mutex_);
  return given_;
}

void ProcessCarrier::End(LiveCommand& command, bool at_once) {
  command.NoteStop(Outcome::Ending::kCancelled);
  const std::lock_guard lock(mutex_);
  if (&command != main_.get()) {
    if (&command == given_.get()) Send(Kind::kInterrupt);
    return;
  }
  if (given_) given_->NoteStop(Outcome::Ending::kCancelled);
  if (at_once) {
    shutdown(shepherd_.get(), SHUT_WR);
  } else {
    Send(Kind::kTerminate);
  }
}

// The process is killed, and the rest of its output is dropped.
void ProcessCarrier::Fail(const absl::Status& status) {
  if (status.ok()) return;
  failed_ = true;
  main_->NoteError(status);
  if (const std::shared_ptr<LiveCommand> given = Given()) given->NoteError(status);
  shutdown(shepherd_.get(), SHUT_WR);
}

absl::Status ProcessCarrier::TakeOutput(Channel channel, std::string_view bytes) {
  if (failed_) return absl::OkStatus();
  const std::shared_ptr<LiveCommand> given = Given();
  const size_t within = executor_.SpendOutput(bytes.size());
  if (within < bytes.size()) {
    for (LiveCommand* command : {given.get(), main_.get()}) {
      if (command != nullptr) command->NoteStop(Outcome::Ending::kOverLimit, "output");
    }
    shutdown(shepherd_.get(), SHUT_WR);
  }
  if (!ended_) {
    log_ = given ? &given->log() : &main_->log();
  } else if (!aftermath_) {
    log_ = &aftermath_.emplace(
        recorder_, OutputLog::Options{.command = main_->info().id, .shown = Shown::kMasked});
  }
  if (within > 0) Fail(log_->Feed(channel, bytes.substr(0, within)));
  return absl::OkStatus();
}

void ProcessCarrier::Conclude(LiveCommand& command, Outcome outcome) {
  log_ = nullptr;
  command.NoteError(sandbox_->box->Judge(outcome));
  command.Conclude(std::move(outcome), executor_, sandbox_->refusals);
}

void ProcessCarrier::TakeMessage() {
  const std::optional<HelperMessage> received = ReceiveMessage(shepherd_.get());
  const Kind kind = received ? received->message.kind : Kind::kEnded;
  if (!received) gone_.Stop();
  if (received && kind == Kind::kFailed)
    Fail(SystemError(received->message.value, received->message.text.data()));
  if (kind == Kind::kTimedOut) {
    const std::shared_ptr<LiveCommand> given = Given();
    (given ? given : main_)->NoteStop(Outcome::Ending::kTimedOut, "timeout");
  } else if (kind == Kind::kMarked) {
    const std::lock_guard lock(mutex_);
    marked_ = true;
    changed_.notify_all();
  } else if (kind == Kind::kEnded && !ended_) {
    Fail(streams_->Flush(std::bind_front(&ProcessCarrier::TakeOutput, this)));
    streams_->EndInput();
    std::unique_lock lock(mutex_);
    ended_ = true;
    changed_.notify_all();
    const std::shared_ptr<LiveCommand> given = std::move(given_);
    lock.unlock();
    // A command dies with its shepherd.
    const Outcome outcome = OutcomeOf(received ? received->message.value : SIGKILL);
    if (given) Conclude(*given, outcome);
    Conclude(*main_, outcome);
  }
}

void ProcessCarrier::TakeReport() {
  std::array<char, 64> line{};
  const std::string_view status = ReadSome(reports_.get(), line, "").value_or("");
  if (status.empty()) return reports_.Reset();
  // All that the command printed was in the pipes before its report.
  Fail(streams_->Flush(std::bind_front(&ProcessCarrier::TakeOutput, this)));
  std::unique_lock lock(mutex_);
  const std::shared_ptr<LiveCommand> given = std::move(given_);
  if (!given) return;
  Send(Kind::kUnmark);
  lock.unlock();
  Conclude(*given, {.code = static_cast<int>(ParseUint(Trim(status)).value_or(255) & 255)});
}

void ProcessCarrier::Carry() {
  const Streams::OnOutput on_output = std::bind_front(&ProcessCarrier::TakeOutput, this);
  absl::Time tick_at = absl::InfiniteFuture();
  while (!gone_.stopped() || streams_->has_output()) {
    std::array<pollfd, 2> also = {
        {{gone_.stopped() ? -1 : shepherd_.get(), POLLIN, 0}, {reports_.get(), POLLIN, 0}}};
    Fail(streams_->Step(on_output, also, tick_at));
    // The shepherd first, since it says that the time is up before the shell can report.
    if (also[0].revents != 0) {
      TakeMessage();
    } else if (also[1].revents != 0) {
      TakeReport();
    }
    const absl::StatusOr<Deadline> next = log_ != nullptr && !failed_ ? log_->Tick({}) : Deadline();
    Fail(next.status());
    tick_at = next.value_or(Deadline()).at;
  }
  // A journal that fails ends the sandbox in other ways.
  if (CommandResult unwanted; aftermath_) aftermath_->Finish(unwanted).IgnoreError();
  done_.Stop();
}

}  // namespace agentbox
