// Runs and execs: sessions with one command, carried out on a thread of their own.

#include <future>

#include "agentbox/runs.h"
#include "base/error.h"
#include "base/thread.h"
#include "box/launch.h"
#include "run/agent.h"
#include "run/session_impl.h"
#include "run/transcript.h"

namespace agentbox {
namespace {

using Work = std::function<absl::StatusOr<CommandResult>(Session::Impl&)>;

constexpr size_t kMaxClaimBytes = size_t{16} << 10;

absl::Status RecordClaim(Session::Impl& session, const Claim& claim) {
  using enum Claim::Kind;
  if (claim.kind == kUsage) return session.AddUsage(claim.usage);
  Recorder& recorder = session.recorder();
  if (claim.kind == kFailure)
    session.Amend([&](RunResult& result) { result.outcome = recorder.Excerpt(claim.text, 1000); });
  constexpr std::array kKinds = {"agent.message", "agent.command", "agent.tool", "agent.notice",
                                 "agent.failure"};
  constexpr std::array kShown = {Progress::Kind::kMessage, Progress::Kind::kCommand,
                                 Progress::Kind::kCommand, Progress::Kind::kWarning,
                                 Progress::Kind::kWarning};
  const auto index = static_cast<size_t>(claim.kind);
  const std::string text = recorder.Excerpt(claim.text, kMaxClaimBytes);
  ABX_RETURN_IF_ERROR(
      recorder.Queue(kKinds[index], Json::Object({{"text", text}}), Source::kClaimed));
  return recorder.Tell(kShown[index], text);
}

absl::StatusOr<CommandResult> RunAgent(Session::Impl& session, const std::string& name,
                                       const AgentLaunch& launch) {
  Step step{.role = "agent", .spec = session.NewBox()};
  launch.AddTo(step.spec);
  std::string version;
  if (!launch.version_argv.empty()) {
    const std::string answer =
        session.executor()
            .Ask({.argv = launch.version_argv, .read_only = step.spec.read_only})
            .value_or("");
    version = session.recorder().Excerpt(Trim(answer.substr(0, answer.find('\n'))), 200);
    session.Amend([&version](RunResult& result) { result.agent_version = version; });
  }
  ABX_RETURN_IF_ERROR(session.recorder().Tell(
      Progress::Kind::kPhase,
      Cat("Running ", name, version.empty() ? "" : Cat(" (", version, ')'))));
  Transcript transcript(launch.spec.format, std::bind_front(RecordClaim, std::ref(session)));
  if (launch.spec.format != "text") {
    step.show_stdout = false;
    step.tap = std::bind_front(&Transcript::Feed, &transcript);
  }
  return session.Run(std::move(step));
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
    const absl::Status prepared = session_->Prepare();
    const absl::StatusOr<CommandResult> done = prepared.ok() ? work(*session_) : prepared;
    promise_.set_value(done.ok() ? session_->Finish(std::optional(done->outcome))
                                 : session_->Finish(done.status()));
  }

  std::unique_ptr<Session::Impl> session_;
  std::promise<absl::StatusOr<RunResult>> promise_;
  std::shared_future<absl::StatusOr<RunResult>> result_;
  std::jthread thread_;
};

absl::StatusOr<Run> Runs::Start(const RunOptions& options, RunObserver observer) const {
  ABX_RETURN_IF_ERROR(context_->CheckReady());
  ABX_ASSIGN_OR_RETURN(Policy policy, Policy::Resolve(*context_, options.grants));
  ABX_ASSIGN_OR_RETURN(AgentLaunch launch, AgentLaunch::Plan(*context_, options, policy));
  const SessionOptions session_options{.workspace = SessionOptions::Workspace::kCopy,
                                       .agent = options.agent,
                                       .model = options.model,
                                       .task = options.task,
                                       .checks = options.checks,
                                       .keep_workspace = options.keep_workspace};
  ABX_ASSIGN_OR_RETURN(auto session, Session::Impl::Begin(context_, "run", session_options,
                                                          std::move(policy), std::move(observer)));
  ABX_ASSIGN_OR_RETURN(auto run, Run::Impl::Start(std::move(session), [name = options.agent,
                                                                       launch](Session::Impl& on) {
                         return RunAgent(on, name, launch);
                       }));
  return Run(std::move(run));
}

absl::StatusOr<Run> Runs::Exec(const ExecOptions& options, RunObserver observer) const {
  ABX_RETURN_IF_ERROR(context_->CheckReady());
  ABX_RETURN_IF_ERROR(ValidateSpec({.argv = options.argv}));
  ABX_ASSIGN_OR_RETURN(Policy policy, Policy::Resolve(*context_, options.grants));
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(policy.redaction));

  const SessionOptions session_options{.workspace = SessionOptions::Workspace::kInPlace,
                                       .task = CommandLine(redactor, options.argv, 4096),
                                       .checks = std::vector<std::string>()};
  ABX_ASSIGN_OR_RETURN(auto session, Session::Impl::Begin(context_, "exec", session_options,
                                                          std::move(policy), std::move(observer)));

  BoxSpec box = session->NewBox();
  box.argv = options.argv;
  box.directory = context_->project.directory.lexically_relative(context_->project.root);
  box.terminal = options.terminal;
  if (options.input_fd >= 0) box.input = {.kind = Input::Kind::kDescriptor, .fd = options.input_fd};
  ABX_ASSIGN_OR_RETURN(
      auto run,
      Run::Impl::Start(std::move(session), [box, raw = options.raw_output](Session::Impl& on) {
        return on.Run({.role = "command", .spec = box, .raw_output = raw});
      }));
  return Run(std::move(run));
}

Run::Run(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Run::Run(Run&& other) noexcept = default;
Run& Run::operator=(Run&& other) noexcept = default;
Run::~Run() = default;

const std::string& Run::id() const { return impl_->session().id(); }
const std::optional<Actor>& Run::agent() const { return impl_->session().agent(); }
absl::StatusOr<RunResult> Run::Wait() const { return impl_->result().get(); }
void Run::Cancel() const { impl_->session().executor().Cancel(); }
void Run::Resize(TerminalSize size) const { impl_->session().executor().Resize(size); }

bool Run::WaitFor(absl::Duration patience) const {
  const auto wait = absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365)));
  return impl_->result().wait_for(wait) == std::future_status::ready;
}

}  // namespace agentbox
