#include "run/runner.h"

#include <future>

#include "base/thread.h"
#include "run/agent_driver.h"

namespace agentbox {
namespace {

using PlannedWork = decltype(RunPlan::work);

absl::StatusOr<CommandResult> RunCommand(RecordedSession& session, const CommandPlan& plan) {
  ABX_LET(BoxRequest request, session.RequestFor(plan.command));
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
          launch != nullptr ? AgentDriver(checked.session(), *launch).Run()
                            : RunCommand(checked.session(), std::get<CommandPlan>(work)));
  return done.outcome;
}

}  // namespace

class Run::Impl {
 public:
  explicit Impl(std::unique_ptr<CheckedSession> session)
      : checked_(std::move(session)), result_(promise_.get_future()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { session().executor().Cancel(); }

  absl::Status Start(PlannedWork work, StopSource ended) {
    ABX_LET(thread_, StartThread([this, work = std::move(work), ended = std::move(ended)] {
              promise_.set_value(checked_->Finish(Carry(*checked_, work)));
              ended.Stop();
            }));
    return absl::OkStatus();
  }

  RecordedSession& session() const { return checked_->session(); }
  std::shared_future<absl::StatusOr<RunResult>> result() const { return result_; }

 private:
  std::unique_ptr<CheckedSession> checked_;
  std::promise<absl::StatusOr<RunResult>> promise_;
  std::shared_future<absl::StatusOr<RunResult>> result_;
  std::jthread thread_;
};

absl::StatusOr<RunPlan> Runner::Plan(RunOptions options) const {
  ABX_TRY(store_.project.CheckReady());
  ABX_LET(const ParentRun parent, PlanReplay(store_, options));
  return Plan(options, parent);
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
  ABX_LET(auto session, Begin(*plan, std::move(observer)));
  auto run = std::make_unique<Run::Impl>(std::move(session));
  ABX_TRY(run->Start(std::move(plan->work), std::move(ended)));
  return Run(std::move(run));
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

Run::Run(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Run::Run(Run&& other) noexcept = default;
Run& Run::operator=(Run&& other) noexcept = default;
Run::~Run() = default;

const std::string& Run::id() const { return impl_->session().id(); }
const std::optional<Actor>& Run::agent() const { return impl_->session().agent(); }
absl::StatusOr<RunResult> Run::Wait() const { return impl_->result().get(); }
absl::Status Run::Notify(std::string_view json) const { return impl_->session().Notify(json); }
void Run::Cancel() const { impl_->session().executor().Cancel(); }
void Run::Resize(TerminalSize size) const { impl_->session().executor().Resize(size); }

bool Run::WaitFor(absl::Duration patience) const {
  const auto wait = absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365)));
  return impl_->result().wait_for(wait) == std::future_status::ready;
}

}  // namespace agentbox
