// Runs and execs: sessions with one command, carried out on a thread of their own.

#include <future>

#include "agentbox/runs.h"
#include "base/error.h"
#include "base/thread.h"
#include "box/launch.h"
#include "run/agent_run.h"
#include "run/session_impl.h"

namespace agentbox {
namespace {

// Empty if there is nothing to do but the checks.
using Work = std::function<absl::StatusOr<CommandResult>(Session::Impl&)>;

absl::StatusOr<CommandResult> RunAndTellOfMasking(const Step& step, Session::Impl& session) {
  ABX_ASSIGN_OR_RETURN(CommandResult done, session.Run(step));
  if (!done.masked) return done;
  constexpr std::string_view kMasked =
      "the value of a granted secret was masked in the output; to get that too, pass --raw-output";
  session.Amend([&](RunResult& result) { result.warnings.emplace_back(kMasked); });
  ABX_RETURN_IF_ERROR(session.recorder().Tell(Progress::Kind::kWarning, kMasked));
  return done;
}

}  // namespace

class Run::Impl {
 public:
  static absl::StatusOr<std::unique_ptr<Impl>> Start(std::unique_ptr<Session::Impl> session,
                                                     Work work) {
    auto run = std::make_unique<Impl>(std::move(session));
    ABX_ASSIGN_OR_RETURN(run->thread_, StartThread([self = run.get(), work = std::move(work)] {
                           self->Carry(work);
                         }));
    return run;
  }

  explicit Impl(std::unique_ptr<Session::Impl> session)
      : session_(std::move(session)), result_(promise_.get_future()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { session_->executor().Cancel(); }

  Session::Impl& session() const { return *session_; }
  std::shared_future<absl::StatusOr<RunResult>> result() const { return result_; }

 private:
  void Carry(const Work& work) {
    const auto outcome = [&]() -> absl::StatusOr<std::optional<Outcome>> {
      ABX_RETURN_IF_ERROR(session_->Prepare());
      if (!work) return std::nullopt;
      ABX_ASSIGN_OR_RETURN(const CommandResult done, work(*session_));
      return done.outcome;
    };
    promise_.set_value(session_->Finish(outcome()));
  }

  std::unique_ptr<Session::Impl> session_;
  std::promise<absl::StatusOr<RunResult>> promise_;
  std::shared_future<absl::StatusOr<RunResult>> result_;
  std::jthread thread_;
};

absl::StatusOr<Run> RunAccess::Start(std::shared_ptr<const Runs::Context> context, RunPlan plan,
                                     RunObserver observer) {
  ABX_RETURN_IF_ERROR(context->state.Create());
  ABX_ASSIGN_OR_RETURN(
      auto session,
      Session::Impl::Begin(std::move(context), std::move(plan.session), std::move(observer)));
  Work work;
  if (plan.launch)
    work = [launch = *std::move(plan.launch)](Session::Impl& on) { return RunAgent(on, launch); };
  ABX_ASSIGN_OR_RETURN(auto run, Run::Impl::Start(std::move(session), std::move(work)));
  return Run(std::move(run));
}

absl::StatusOr<Run> Runs::Start(const RunOptions& options, RunObserver observer) const {
  ABX_ASSIGN_OR_RETURN(RunPlan plan, RunPlan::Make(context_, options));
  return RunAccess::Start(context_, std::move(plan), std::move(observer));
}

absl::StatusOr<Run> Runs::Exec(const ExecOptions& options, RunObserver observer) const {
  if (options.raw_output && options.redact_output)
    return Invalid("output cannot be both raw and redacted; ask for one of them");
  ABX_RETURN_IF_ERROR(context_->state.Create());
  ABX_RETURN_IF_ERROR(context_->CheckReady());
  ABX_RETURN_IF_ERROR(ValidateSpec({.argv = options.argv}));
  ABX_ASSIGN_OR_RETURN(Policy policy, Policy::Resolve(*context_, options.grants));
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(policy.redaction));

  const SessionOptions session_options{.workspace = SessionOptions::Workspace::kInPlace,
                                       .task = CommandLine(redactor, options.argv, 4096),
                                       .checks = std::vector<std::string>()};
  ABX_ASSIGN_OR_RETURN(SessionPlan plan,
                       SessionPlan::Make(*context_, "exec", session_options, std::move(policy)));
  ABX_ASSIGN_OR_RETURN(auto session,
                       Session::Impl::Begin(context_, std::move(plan), std::move(observer)));

  BoxSpec box = session->NewBox();
  box.argv = options.argv;
  box.directory = context_->project.directory.lexically_relative(context_->project.root);
  box.terminal = options.terminal;
  if (options.input_fd >= 0) box.input = {.kind = Input::Kind::kDescriptor, .fd = options.input_fd};
  Step step{.role = "command", .spec = std::move(box)};
  if (options.raw_output) step.shown = Shown::kRaw;
  if (options.redact_output) step.shown = Shown::kRedacted;
  ABX_ASSIGN_OR_RETURN(
      auto run, Run::Impl::Start(std::move(session), std::bind_front(RunAndTellOfMasking, step)));
  return Run(std::move(run));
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
