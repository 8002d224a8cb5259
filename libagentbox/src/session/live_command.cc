#include "session/live_command.h"

namespace agentbox {

LiveCommand::LiveCommand(Recorder& recorder, const Options& options)
    : info_(options.info), timeout_(options.timeout) {
  OutputLog::Options logging{
      .command = info_.id, .capture = options.capture, .shown = Shown::kMasked, .keep_tail = true};
  if (!options.spool.empty()) {
    spool_.emplace(options.spool);
    logging.tee = std::bind_front(&LiveCommand::Keep, this);
  }
  log_ = std::make_unique<OutputLog>(recorder, logging);
}

int LiveCommand::timeout_milliseconds() const {
  const int64_t limit = absl::ToInt64Milliseconds(absl::Ceil(timeout_, absl::Milliseconds(1)));
  return limit > INT32_MAX ? 0 : static_cast<int>(limit);
}

bool LiveCommand::ended() {
  const std::lock_guard lock(mutex_);
  return result_.has_value();
}

void LiveCommand::NoteStop(Outcome::Ending ending, std::string_view limit) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  stopped_ = ending;
  limit_ = limit;
}

void LiveCommand::NoteError(const absl::Status& error) {
  const std::lock_guard lock(mutex_);
  error_.Update(error);
}

absl::Status LiveCommand::Keep(Channel channel, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
  return spool_ ? spool_->Add(channel, bytes) : absl::OkStatus();
}

void LiveCommand::Conclude(Outcome outcome, Executor& executor, Refusals& refusals) {
  outcome.elapsed = absl::FromChrono(std::chrono::steady_clock::now() - started_);
  if (const std::lock_guard lock(mutex_); stopped_) {
    outcome.ending = *stopped_;
    outcome.limit = limit_;
  }
  CommandResult result{.outcome = outcome};
  NoteError(log_->Finish(result));
  log_.reset();
  NoteError(executor.RecordEnd(info_.id, Role::kCommand, outcome, refusals,
                               outcome.ok() ? "" : Cat(result.out, '\n', result.err)));
  const std::lock_guard lock(mutex_);
  result_ = error_.ok() ? absl::StatusOr<CommandResult>(std::move(result)) : error_;
  changed_.notify_all();
}

absl::StatusOr<CommandResult> LiveCommand::Wait(const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  const absl::Status waited = deadline.Await(changed_, lock, [this] { return !!result_; });
  if (result_) return *result_;
  return Explain(Cat("process ", info_.id, " is still running"), waited);
}

absl::StatusOr<OutputPiece> LiveCommand::Read(const Deadline& deadline) {
  std::unique_lock lock(mutex_);
  if (!spool_) return Unready("process ", info_.id, " is in the foreground; wait for its result");
  const absl::Status waited =
      deadline.Await(changed_, lock, [this] { return result_ || (spool_ && !spool_->empty()); });
  ABX_TRY(Explain(Cat("process ", info_.id, " has printed no more"), waited));
  if (!spool_->empty()) return spool_->Take();
  if (result_) ABX_TRY(result_->status());
  return OutputPiece();
}

}  // namespace agentbox
