// A session up to its first command, and its commands.

#include <fcntl.h>
#include <sys/file.h>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "box/launch.h"
#include "box/mount_guard.h"
#include "box/workspace_scan.h"
#include "egress/rules.h"
#include "run/session_impl.h"
#include "run/summary.h"

namespace agentbox {
namespace {

using enum SessionOptions::Workspace;

constexpr size_t kMaxTaskBytes = 100000;
constexpr size_t kMaxCheckBytes = size_t{32} << 10;
constexpr size_t kMaxChecks = 200;
constexpr size_t kMaxLabelBytes = 256;

std::vector<fs::path> PrivatePaths(const State& state) {
  return {state.directory(), DefaultStateDirectory(), ConfigDirectory(),
          GetEnv("AGENTBOX_KEY_FILE")};
}

absl::StatusOr<std::vector<CheckResult>> PlanChecks(const SessionOptions& options,
                                                    const Manifest& manifest) {
  const std::vector<std::string>& commands = options.checks ? *options.checks : manifest.checks;
  std::vector<CheckResult> checks;
  if (commands.empty()) return checks;
  size_t bytes = 0;
  for (const auto* list : {&manifest.setup, &commands}) {
    for (const std::string& command : *list) {
      if (Trim(command).empty())
        return Invalid("a check is empty, and would always pass; give a command");
      bytes += command.size();
      checks.push_back({.command = command, .setup = list != &commands, .outcome = "not run"});
    }
  }
  if (bytes > kMaxCheckBytes || checks.size() > kMaxChecks) {
    return TooLarge(
        "the checks are past the limit of 200 commands or 32 KiB; put them in a script");
  }
  return checks;
}

// Finds now what would otherwise stop the first box, after the run has been recorded.
absl::Status CheckPolicy(const Runs::Context& context, const SessionOptions& options, BoxSpec box) {
  box.argv = {"true"};
  ABX_RETURN_IF_ERROR(ValidateSpec(box));
  ABX_RETURN_IF_ERROR(EgressRules::Compile(box.egress).status());
  const MountGuard guard(HomeDirectory(), PrivatePaths(context.state));
  return options.workspace == kInPlace ? guard.Check(context.project.root) : absl::OkStatus();
}

// The key stays in this process's memory, and is gone when the run is.
absl::StatusOr<Actor> NewAgent(const Identity& owner, const std::string& run,
                               const Policy& policy) {
  ABX_ASSIGN_OR_RETURN(const Identity key, Identity::Generate());
  const MandateRequest request{
      .holder = key.did(),
      .actions = {"memory:read", "memory:write", "beads:read", "beads:write", "events:write",
                  "pods:read", Cat("pods:write:/agents/", key.public_key().hex(), '/')},
      .valid_for = absl::Hours(30 * 24),
      .run = run};
  ABX_ASSIGN_OR_RETURN(const Credential mandate, Credential::Issue(owner, request));
  return Actor{.identity = key, .mandate = mandate, .secrets = policy.redaction.secrets};
}

}  // namespace

Session::Impl::Impl(std::shared_ptr<const Runs::Context> context, const SessionOptions& options,
                    Policy policy, RunResult result, RunDirectory directory,
                    const Redactor& redactor, RunObserver observer)
    : context_(std::move(context)),
      id_(result.id),
      mode_(options.workspace),
      keep_workspace_(options.keep_workspace),
      policy_(std::move(policy)),
      directory_(std::move(directory)),
      recorder_(context_->journal, id_, redactor, std::move(observer)),
      executor_(recorder_,
                {.own_workspace = mode_ != kInPlace,
                 .own_home = true,
                 .private_paths = PrivatePaths(context_->state)},
                policy_.box.limits.output, RunDirectory::CancelIn(directory_.path())),
      workspace_(mode_ == kInPlace ? context_->project.root : directory_.scratch() / "workspace"),
      result_(std::move(result)) {}

absl::StatusOr<std::unique_ptr<Session::Impl>> Session::Impl::Begin(
    std::shared_ptr<const Runs::Context> context, std::string_view kind,
    const SessionOptions& options, Policy policy, RunObserver observer) {
  if (options.task.size() > kMaxTaskBytes) {
    return TooLarge(
        "the task is longer than the limit of 100,000 bytes; put the rest in a file of the "
        "project");
  }
  if (options.agent.size() > kMaxLabelBytes || options.model.size() > kMaxLabelBytes) {
    return TooLarge("the name of an agent or a model is longer than the limit of 256 bytes");
  }
  ABX_RETURN_IF_ERROR(CheckPolicy(*context, options, policy.box));
  std::optional<Repository> repository;
  if (options.workspace == kCopy) {
    ABX_ASSIGN_OR_RETURN(repository, Repository::Open(context->project.root));
  }
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(policy.redaction));
  ABX_ASSIGN_OR_RETURN(const std::string random, RandomBytes(6));

  RunResult result;
  result.id = ToHex(random);
  result.kind = kind;
  result.agent = options.agent;
  result.model = options.model;
  result.task = options.task;
  result.started = absl::Now();
  result.base_commit = repository ? repository->head : "";
  ABX_ASSIGN_OR_RETURN(result.checks, PlanChecks(options, context->project.manifest));
  result.policy = DescribeBox(policy.box, nullptr).Canonical();
  // The agent can then run the checks too.
  for (const CheckResult& check : result.checks) {
    for (std::string& program : ProgramsIn(check.command))
      policy.box.programs.push_back(std::move(program));
  }
  std::optional<Actor> agent;
  if (kind != "exec") {
    ABX_ASSIGN_OR_RETURN(agent, NewAgent(context->journal.identity(), result.id, policy));
    result.agent_did = agent->identity.did();
  }
  const Json summary = SummaryOf(result);

  ABX_ASSIGN_OR_RETURN(
      RunDirectory directory,
      RunDirectory::Create(context->RunDirectory(result.id), context->project.root));
  std::unique_ptr<Impl> session(new Impl(std::move(context), options, std::move(policy),
                                         std::move(result), std::move(directory), redactor,
                                         std::move(observer)));
  session->repository_ = std::move(repository);
  ABX_RETURN_IF_ERROR(session->PrepareHome());
  ABX_RETURN_IF_ERROR(session->recorder_.Start(summary, agent));
  session->agent_ = std::move(agent);
  session->started_ = true;
  return session;
}

absl::Status Session::Impl::PrepareHome() {
  if (!policy_.persistent_home) {
    // One command needs no directory: its HOME stays in memory, and nothing unredacted reaches the
    // disk.
    if (result_.kind != "session") return absl::OkStatus();
    home_ = directory_.scratch() / "home";
    return MakePrivateDirectories(home_);
  }
  const std::string owner = Cat(context_->project.root, '\0', result_.agent);
  home_ = context_->state.directory() / "homes" / ToHex(AsBytes(Sha256::Of(owner))).substr(0, 32);
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(home_));
  // An agent's refresh token is good for one use, so two runs must not share a login.
  ABX_ASSIGN_OR_RETURN(home_lock_, OpenFile(Cat(home_, ".lock"), O_WRONLY | O_CREAT));
  if (flock(home_lock_.get(), (result_.agent.empty() ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return absl::OkStatus();
  return Unready(
      "another run is using this agent's persistent HOME; wait for it, or set box.home = "
      "\"ephemeral\"");
}

absl::Status Session::Impl::Prepare() {
  std::vector<std::string> warnings = policy_.warnings;
  if (mode_ == kInPlace) repositories_before_ = ScanWorkspace(workspace_).repositories;
  if (mode_ == kEmpty) ABX_RETURN_IF_ERROR(MakePrivateDirectories(workspace_));
  if (repository_) {
    ABX_RETURN_IF_ERROR(recorder_.Tell(Progress::Kind::kPhase,
                                       Cat("Copying commit ", repository_->head.substr(0, 12))));
    ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory_.scratch()));
    ABX_ASSIGN_OR_RETURN(WorkspaceMaker maker,
                         WorkspaceMaker::Create(*repository_, directory_.scratch()));
    ABX_RETURN_IF_ERROR(maker.CheckOut(workspace_));
    for (std::string& caveat : maker.Caveats()) warnings.push_back(std::move(caveat));
    maker_ = std::move(maker);
  }
  prepared_ = true;
  for (const std::string& warning : warnings) ABX_RETURN_IF_ERROR(Warn(warning));
  return recorder_.DeliverEvents();
}

absl::Status Session::Impl::Warn(const std::string& warning) {
  Amend([&](RunResult& result) { result.warnings.push_back(recorder_.Excerpt(warning, 2000)); });
  return recorder_.Tell(Progress::Kind::kWarning, warning);
}

BoxSpec Session::Impl::NewBox() const {
  BoxSpec box = policy_.box;
  box.workspace = workspace_;
  box.home = home_;
  return box;
}

absl::StatusOr<CommandResult> Session::Impl::Run(Step step) {
  {
    const std::lock_guard lock(mutex_);
    if (finishing_) return Unready("the session has finished; open a new one");
    ++running_;
  }
  absl::StatusOr<CommandResult> result = executor_.Run(std::move(step));
  const std::lock_guard lock(mutex_);
  --running_;
  idle_.notify_all();
  return result;
}

absl::Status Session::Impl::Record(std::string_view kind, const Json& data, Source source) {
  ABX_RETURN_IF_ERROR(recorder_.AppendForeign(kind, data, source));
  return recorder_.DeliverEvents();
}

absl::Status Session::Impl::AddUsage(const Usage& usage) {
  // Under the lock, so that the seal holds exactly the usage that was recorded before it.
  const std::lock_guard lock(mutex_);
  if (finishing_ && running_ == 0) return Unready("the session has finished; open a new one");
  ABX_RETURN_IF_ERROR(recorder_.Queue("usage", UsageToJson(usage), Source::kClaimed));
  AddTo(result_.usage, usage);
  return absl::OkStatus();
}

void Session::Impl::Amend(const std::function<void(RunResult&)>& change) {
  const std::lock_guard lock(mutex_);
  change(result_);
}

}  // namespace agentbox
