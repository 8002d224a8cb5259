#include "run/executor.h"

#include <unistd.h>

#include "base/error.h"
#include "box/supervisor.h"
#include "run/policy.h"

namespace agentbox {
namespace {

constexpr size_t kMaxCommandBytes = size_t{16} << 10;
constexpr absl::Duration kTick = absl::Milliseconds(50);

Json EndOf(uint64_t number, const Outcome& outcome) {
  return Json::Object({{"command", number},
                       {"exit_status", outcome.exit_status()},
                       {"outcome", outcome.Describe()},
                       {"limit", outcome.limit.empty() ? Json() : Json(outcome.limit)},
                       {"elapsed_ms", absl::ToInt64Milliseconds(outcome.elapsed)}});
}

Shown FormFor(const Step& step) {
  if (step.shown) return *step.shown;
  if (step.spec.terminal) return Shown::kRaw;
  return step.role == "command" ? Shown::kMasked : Shown::kRedacted;
}

}  // namespace

BoxObserver Executor::Observe(const Step& step, uint64_t number, OutputLog& log,
                              const StopSource& ended) {
  BoxObserver observer;
  observer.on_setup = [this, &step, number](const BoxSetup& setup) {
    const Json policy = DescribeBox(step.spec, &setup, notes_);
    if (const std::lock_guard lock(mutex_); !worked_) {
      worked_ = step.role == "agent" || step.role == "command";
      if (worked_ || enforced_policy_.is_null()) enforced_policy_ = policy;
    }
    return recorder_.Append(
        "command.start",
        Json::Object({{"command", number},
                      {"role", step.role},
                      {"line", CommandLine(recorder_.redactor(), step.spec.argv, kMaxCommandBytes)},
                      {"policy", policy}}));
  };
  observer.on_output = [this, &step, &log](Channel channel, std::string_view bytes) {
    {
      const std::lock_guard lock(mutex_);
      output_left_ -= std::min<uint64_t>(output_left_, bytes.size());
    }
    ABX_RETURN_IF_ERROR(log.Feed(channel, bytes));
    return step.tap && channel == Channel::kStdout ? step.tap(bytes) : absl::OkStatus();
  };
  observer.on_usage = step.on_usage;
  observer.on_decision = std::bind_front(&Recorder::OnDecision, &recorder_);
  observer.on_traffic = std::bind_front(&Recorder::OnTraffic, &recorder_);
  observer.on_activity = std::bind_front(&Recorder::OnActivity, &recorder_);
  if (!recorder_.can_approve() && approver_ == nullptr) return observer;
  observer.approve = [this, &ended](std::string_view host, uint16_t port) {
    return recorder_.Approve(host, port, [&] {
      return approver_->Approve(host, port, [&ended] { return ended.stopped(); });
    });
  };
  return observer;
}

absl::StatusOr<Outcome> Executor::Supervise(const Box& box, const Step& step, OutputLog& log) {
  {
    const std::lock_guard lock(mutex_);
    running_.insert(&box);
    if (cancelled_) box.Cancel();
    if (size_) box.Resize(*size_);
  }
  if (step.spec.input.kind == Input::Kind::kWritten) {
    // A command need not read its input.
    box.Write(step.input).IgnoreError();
    box.CloseInput();
  }
  absl::Status delivered;
  while (delivered.ok() && !box.WaitFor(kTick)) {
    if (Exists(cancel_file_) && unlink(cancel_file_.c_str()) == 0) Cancel();
    // The second time, it kills.
    if (step.stop && step.stop()) box.Cancel();
    delivered = log.Tick();
    delivered.Update(recorder_.DeliverEvents());
  }
  {
    const std::lock_guard lock(mutex_);
    running_.erase(&box);
  }
  ABX_RETURN_IF_ERROR(delivered);
  return box.Wait();
}

absl::StatusOr<CommandResult> Executor::Run(Step step) {
  uint64_t number = 0;
  {
    const std::lock_guard lock(mutex_);
    if (cancelled_ || Exists(cancel_file_)) return absl::CancelledError("the run was cancelled");
    number = commands_++;
    step.spec.limits.output = output_left_;
  }
  OutputLog log(recorder_, {.command = number,
                            .capture = step.capture,
                            .shown = FormFor(step),
                            .show_stdout = step.show_stdout});
  CommandResult result;
  {
    BoxPrivileges privileges = privileges_;
    privileges.door = step.door;
    privileges.files = step.files;
    privileges.on_lookup = step.on_lookup;
    privileges.ended = {};
    ABX_ASSIGN_OR_RETURN(
        const Box box,
        BoxAccess::Start(step.spec, privileges, Observe(step, number, log, privileges.ended)));
    ABX_ASSIGN_OR_RETURN(result.outcome, Supervise(box, step, log));
  }
  ABX_RETURN_IF_ERROR(log.Finish(result));
  if (step.tap) ABX_RETURN_IF_ERROR(step.tap(""));
  ABX_RETURN_IF_ERROR(recorder_.Queue("command.end", EndOf(number, result.outcome)));
  return result;
}

absl::StatusOr<std::string> Executor::Ask(BoxSpec spec) const {
  spec.limits = {.output = size_t{16} << 20, .timeout = absl::Seconds(30)};
  std::string answer;
  const auto collect = [&answer](Channel channel, std::string_view bytes) {
    if (channel == Channel::kStdout) answer += bytes;
    return absl::OkStatus();
  };
  ABX_ASSIGN_OR_RETURN(const Box box, BoxAccess::Start(spec, privileges_, {.on_output = collect}));
  ABX_ASSIGN_OR_RETURN(const Outcome outcome, box.Wait());
  if (!outcome.ok()) return Unready(spec.argv[0], " ended with ", outcome.Describe());
  return answer;
}

void Executor::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  for (const Box* box : running_) box->Cancel();
}

bool Executor::cancelled() const {
  const std::lock_guard lock(mutex_);
  return cancelled_ || Exists(cancel_file_);
}

void Executor::Resize(TerminalSize size) {
  const std::lock_guard lock(mutex_);
  size_ = size;
  for (const Box* box : running_) box->Resize(size);
}

Json Executor::enforced_policy() const {
  const std::lock_guard lock(mutex_);
  return enforced_policy_;
}

}  // namespace agentbox
