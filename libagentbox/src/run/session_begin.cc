// A session's start, and its commands.

#include <fcntl.h>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/trees.h"
#include "run/records.h"
#include "run/session_impl.h"
#include "run/summary.h"

namespace agentbox {
namespace {

using enum SessionOptions::Workspace;

constexpr size_t kMaxInboundBytes = size_t{16} << 20;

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

RunResult AsPlanned(const SessionPlan& plan, const Redactor& redactor) {
  RunResult result;
  result.kind = plan.kind;
  result.agent = plan.options.agent;
  result.model = plan.options.model;
  result.task = plan.options.task;
  result.task_redacted = plan.kind != "exec" && !Survives(redactor, result.task);
  result.started = absl::Now();
  result.base_commit = plan.repository ? plan.repository->head : "";
  result.directory = plan.directory;
  result.offered = plan.offered;
  result.parent = plan.parent.link;
  result.deliveries = plan.policy.deliveries;
  result.policy = DescribeBox(plan.policy.box, nullptr, plan.policy.notes).Canonical();
  if (!plan.steps.empty() && !plan.steps.back().setup) result.checks = plan.steps;
  for (CheckResult& check : result.checks) check.redacted = !Survives(redactor, check.command);
  return result;
}

}  // namespace

Session::Impl::Impl(std::shared_ptr<const Runs::Context> context, SessionPlan plan,
                    RunResult result, RunDirectory directory, const Redactor& redactor,
                    RunObserver observer)
    : context_(std::move(context)),
      id_(result.id),
      plan_(std::move(plan)),
      directory_(std::move(directory)),
      recorder_(context_->journal, id_, redactor, std::move(observer)),
      executor_(recorder_,
                {.own_workspace = mode() != kInPlace,
                 .own_home = true,
                 .own_root = true,
                 .private_paths = PrivatePaths(context_->state),
                 .inbound = plan_.inbound ? directory_.inbound() : fs::path(),
                 .manifest = context_->project.file,
                 .warn = std::bind_front(&Impl::Warn, this)},
                plan_.policy, RunDirectory::CancelIn(directory_.path())),
      workspace_(mode() == kInPlace ? context_->project.root : directory_.scratch() / "workspace"),
      result_(std::move(result)),
      spending_(context_->project.manifest.prices) {}

absl::StatusOr<std::unique_ptr<Session::Impl>> Session::Impl::Begin(
    std::shared_ptr<const Runs::Context> context, SessionPlan plan, RunObserver observer) {
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(plan.policy.redaction));
  ABX_ASSIGN_OR_RETURN(const std::string fresh, NewId());
  RunResult result = AsPlanned(plan, redactor);
  result.id = plan.id.empty() ? fresh : plan.id;
  std::optional<Actor> agent;
  if (plan.kind == "run" || plan.kind == "session") {
    ABX_ASSIGN_OR_RETURN(agent, NewAgent(context->journal.identity(), result.id, plan.policy));
    result.agent_did = agent->identity.did();
  }
  const Json summary = SummaryOf(result);

  ABX_ASSIGN_OR_RETURN(
      RunDirectory directory,
      RunDirectory::Create(context->RunDirectory(result.id), context->project.root));
  std::unique_ptr<Impl> session(new Impl(std::move(context), std::move(plan), std::move(result),
                                         std::move(directory), redactor, std::move(observer)));
  ABX_RETURN_IF_ERROR(session->KeepFiles());
  ABX_RETURN_IF_ERROR(session->PrepareHome());
  session->agent_ = std::move(agent);
  const auto& shared = session->context_;
  ABX_ASSIGN_OR_RETURN(session->attendant_, shared->services.attend(shared, *session));
  if (shared->project.manifest.cards.ask_about_hosts)
    session->executor_.AskAboutHosts(*session->attendant_);
  ABX_RETURN_IF_ERROR(session->recorder_.Start(summary, session->agent_));
  session->started_ = true;
  return session;
}

absl::Status Session::Impl::KeepFiles() {
  if (!plan_.request.empty())
    ABX_RETURN_IF_ERROR(
        CreateFile(RunDirectory::RequestIn(directory_.path()), plan_.request, 0600));
  if (plan_.inbound) {
    ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory_.scratch()));
    ABX_RETURN_IF_ERROR(WriteScratchFile(directory_.inbound(), ""));
  }
  fs::path& patch = plan_.parent.patch;
  if (patch.empty()) return absl::OkStatus();
  // The caller's file need not outlive this call.
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory_.scratch()));
  const fs::path given = std::exchange(patch, directory_.scratch() / "given");
  return CopyContents(given, patch);
}

absl::Status Session::Impl::Warn(const std::string& warning) {
  Amend([&](RunResult& result) { result.warnings.push_back(recorder_.Excerpt(warning, 2000)); });
  return recorder_.Tell(Progress::Kind::kWarning, warning);
}

BoxSpec Session::Impl::NewBox() const {
  BoxSpec box = plan_.policy.box;
  box.directory = plan_.directory;
  box.workspace = workspace_;
  box.home = home_;
  return box;
}

absl::StatusOr<CommandResult> Session::Impl::Run(Step step) {
  {
    const std::lock_guard lock(mutex_);
    if (finishing_) return Unready("the session has finished; open a new one");
    if (agent_ && context_->project.manifest.tools.any()) {
      ABX_ASSIGN_OR_RETURN(step.door, attendant_->OpenDoor());
    }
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

absl::Status Session::Impl::Notify(std::string_view json) {
  ABX_ASSIGN_OR_RETURN(const RedactedJson line, recorder_.redactor().RedactJson(json));
  const std::lock_guard lock(mutex_);
  if (!plan_.inbound || finishing_) return Unready("the run has ended, or takes no inbound events");
  inbound_bytes_ += line.json().size();
  if (inbound_bytes_ > kMaxInboundBytes)
    return TooLarge("the run's inbound events are over the limit of 16 MiB");
  ABX_RETURN_IF_ERROR(context_->journal.Append(id_, "inbound", line).status());
  ABX_ASSIGN_OR_RETURN(const UniqueFd file, OpenFile(directory_.inbound(), O_WRONLY | O_APPEND));
  return WriteAll(file.get(), line.json() + '\n', "the inbound events");
}

absl::Status Session::Impl::AddUsage(const Usage& usage) {
  // Under the lock, so that the seal holds exactly the usage that was recorded before it.
  const std::lock_guard lock(mutex_);
  if (finishing_ && running_ == 0) return Unready("the session has finished; open a new one");
  ABX_RETURN_IF_ERROR(recorder_.Queue("usage", UsageToJson(usage), Source::kClaimed));
  spending_.Claim(usage);
  return absl::OkStatus();
}

void Session::Impl::Meter(Step& step) {
  spending_.ExpectObservations();
  step.on_usage = [this](const ModelCall& call) {
    const std::lock_guard lock(mutex_);
    spending_.Observe(call);
    return recorder_.Queue("usage", UsageToJson(call.usage).Set("model", OrNull(call.model)));
  };
}

void Session::Impl::Amend(const std::function<void(RunResult&)>& change) {
  const std::lock_guard lock(mutex_);
  change(result_);
}

}  // namespace agentbox
