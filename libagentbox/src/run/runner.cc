#include "run/runner.h"

#include "base/thread.h"
#include "run/agent_driver.h"
#include "run/run_impl.h"

namespace agentbox {
namespace {

using PlannedWork = decltype(RunPlan::work);

absl::StatusOr<CommandResult> RunCommand(RecordedSession& session, const CommandPlan& plan) {
  if (plan.by_person) {
    ABX_TRY(session.KeepHomeOnDisk().status());
    ABX_TRY(session.recorder().Tell(Progress::Kind::kAgent, "Opening a shell",
                                    plan.command.terminal.has_value()));
  }
  ABX_LET(BoxRequest request, plan.by_person ? PersonsRequest(session, plan.command)
                                             : session.RequestFor(plan.command));
  request.shown = plan.shown;
  ABX_LET(CommandResult done, session.Run(std::move(request)));
  if (done.masked) {
    ABX_TRY(
        session.Warn("the value of a granted secret was masked in the output; to get that too, "
                     "pass --raw-output"));
  }
  return done;
}

// Nothing if there are only the checks.
absl::StatusOr<std::optional<Outcome>> Carry(CheckedSession& checked, const PlannedWork& work) {
  ABX_TRY(checked.Prepare());
  if (std::holds_alternative<std::monostate>(work)) return std::nullopt;
  const auto* launch = std::get_if<AgentLaunch>(&work);
  ABX_LET(const CommandResult done,
          launch != nullptr ? AgentDriver(checked.session(), checked.steps(), *launch).Run()
                            : RunCommand(checked.session(), std::get<CommandPlan>(work)));
  return done.outcome;
}

// The options of the run that hands a failed check back; nothing if there is to be none.
std::optional<RunOptions> NextTry(const RunPlan& plan, const RunResult& result) {
  const auto failed = [](const CheckResult& step) { return step.exit_status && !step.passed; };
  if (!plan.retry || result.status != RunStatus::kFailed ||
      std::ranges::none_of(result.checks, failed))
    return std::nullopt;
  RunOptions options = *plan.retry;
  --options.retries;
  options.resume = result.id;
  options.from = options.replay = options.onto = options.origin.base = "";
  options.origin.dirty = options.baseline = false;
  options.terminal.reset();
  options.at.reset();
  // An agent that has its conversation needs only the check's output.
  const auto* launch = std::get_if<AgentLaunch>(&plan.work);
  if (launch != nullptr && !launch->spec.resume_args.empty() && options.command.empty())
    options.task.clear();
  return options;
}

// A run in this process, and its retries.
class LocalRun : public Run::Impl {
 public:
  LocalRun(Runner runner, std::shared_ptr<RunDesk> desk, RunObserver observer)
      : runner_(std::move(runner)), observer_(std::move(observer)), desk_(std::move(desk)) {}
  ~LocalRun() override {
    if (thread_.joinable()) desk_->Cancel();
  }

  absl::Status Start(RunPlan plan, StopSource ended) {
    ABX_TRY(Begin(plan));
    id = desk_->session().id();
    agent = desk_->session().agent();
    ABX_LET(thread_,
            StartThread([this, plan = std::move(plan), ended = std::move(ended)]() mutable {
              absl::StatusOr<RunResult> last = CarryAll(std::move(plan));
              desk_->End(last);
              ending.set_value(std::move(last));
              ended.Stop();
            }));
    return absl::OkStatus();
  }

  void Cancel() override { desk_->Cancel(); }
  void Resize(TerminalSize size) override { desk_->session().executor().Resize(size); }
  absl::Status Notify(const std::string& json) override { return desk_->session().Notify(json); }
  absl::Status Detach() override {
    return Unready(
        "run ", id,
        " cannot outlive this process: it is not detachable, abx-keeper is not installed, ",
        "or its runtime has adapters or a detector in this program's code");
  }

 private:
  absl::Status Begin(RunPlan& plan) {
    const auto* launch = std::get_if<AgentLaunch>(&plan.work);
    const auto* command = std::get_if<CommandPlan>(&plan.work);
    const bool has_terminal = (launch != nullptr && launch->terminal) ||
                              (command != nullptr && command->command.terminal);
    if (sessions_.empty()) interactive = has_terminal;
    if (!budget_) budget_ = plan.session.policy.box.limits.tokens;
    ABX_LET(auto checked, runner_.Begin(plan, observer_));
    return desk_->Open(sessions_.emplace_back(std::move(checked))->session(), launch != nullptr,
                       has_terminal);
  }

  absl::StatusOr<RunResult> CarryAll(RunPlan plan) {
    while (true) {
      CheckedSession& checked = *sessions_.back();
      ABX_LET(RunResult done, checked.Finish(Carry(checked, plan.work)));
      std::optional<RunOptions> next = NextTry(plan, done);
      // One budget is for all of them.
      if (budget_) *budget_ -= std::min(*budget_, TotalOf(done.usage).value_or(0));
      if (!next || budget_ == 0 || checked.session().executor().cancelled()) return done;
      next->max_tokens = budget_;
      const auto on_claim = std::get<AgentLaunch>(plan.work).on_claim;
      ABX_LET(plan, runner_.Plan(*std::move(next)));
      std::get<AgentLaunch>(plan.work).on_claim = on_claim;
      ABX_TRY(Begin(plan));
      ABX_TRY(ReplaceFile(checked.session().directory().retried(), desk_->session().id(), 0600));
    }
  }

  Runner runner_;
  RunObserver observer_;
  std::optional<uint64_t> budget_;
  std::shared_ptr<RunDesk> desk_;
  // The desk's visitors may still be using an earlier one.
  std::vector<std::unique_ptr<CheckedSession>> sessions_;
  std::jthread thread_;
};

}  // namespace

absl::Status MakeOneOfMany(RunOptions& options) {
  options.clean = true;
  if (options.resume.empty() && options.retries == 0 && options.name.empty() && !options.detachable)
    return absl::OkStatus();
  return Invalid("only a single run can be named, retried, detached, or continue another");
}

absl::StatusOr<RunPlan> Runner::Plan(RunOptions options) const {
  ABX_TRY(store_.project.CheckReady());
  ABX_LET(const ParentRun parent, PlanReplay(store_, options));
  options.clean = options.clean || !options.replay.empty();
  ABX_LET(RunPlan plan, Plan(options, parent));
  if (options.replay.empty()) plan.LetPark(store_);
  return plan;
}

absl::StatusOr<RunPlan> Runner::PlanOneOfMany(RunOptions options) const {
  ABX_TRY(MakeOneOfMany(options));
  ABX_LET(RunPlan plan, Plan(std::move(options)));
  if (plan.session.copy) plan.session.copy->parking_key.clear();
  return plan;
}

absl::StatusOr<std::unique_ptr<CheckedSession>> Runner::Begin(RunPlan& plan,
                                                              RunObserver observer) const {
  ABX_LET(auto session, RecordedSession::Begin(std::move(plan.session), store_.state,
                                               store_.journal, std::move(observer)));
  return std::make_unique<CheckedSession>(std::move(session), plan, tools_, telemetry_);
}

absl::StatusOr<Run> Runner::Start(absl::StatusOr<RunPlan> plan, RunObserver observer,
                                  StopSource ended) const {
  ABX_TRY(plan.status());
  ABX_LET(const auto desk, RunDesk::Create(/*holds_terminal=*/false));
  return StartAt(desk, *std::move(plan), desk->gallery().Observer(std::move(observer), {}),
                 std::move(ended));
}

absl::StatusOr<Run> Runner::StartAt(const std::shared_ptr<RunDesk>& desk, RunPlan plan,
                                    RunObserver observer, StopSource ended) const {
  auto run = std::make_unique<LocalRun>(*this, desk, std::move(observer));
  const absl::Status started = run->Start(std::move(plan), std::move(ended));
  if (!started.ok()) desk->End(started);
  ABX_TRY(started);
  return RunAccess::Of(std::move(run));
}

absl::StatusOr<std::unique_ptr<CheckedSession>> Runner::Open(const SessionOptions& options,
                                                             RunObserver observer) const {
  ABX_LET(RunPlan plan, RunPlan::ForSession(store_, options));
  ABX_LET(auto session, Begin(plan, std::move(observer)));
  const absl::Status prepared = session->Prepare();
  if (prepared.ok()) return session;
  ABX_TRY(session->Finish(prepared).status());
  return prepared;
}

}  // namespace agentbox
