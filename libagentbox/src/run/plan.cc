#include "run/plan.h"

#include "base/error.h"
#include "box/launch.h"
#include "box/mount_guard.h"
#include "egress/rules.h"
#include "run/recall.h"

namespace agentbox {
namespace {

using enum SessionOptions::Workspace;

constexpr size_t kMaxTaskBytes = 100000;
constexpr size_t kMaxCheckBytes = size_t{32} << 10;
constexpr size_t kMaxChecks = 200;
constexpr size_t kMaxLabelBytes = 256;

// The manifest's commands run where it lies, and the caller's where the caller is.
std::vector<CheckResult> StepsOf(const Project& project, const SessionPlan& plan) {
  const std::string home = project.RelativePath(project.file.parent_path());
  std::vector<CheckResult> steps;
  if (plan.kind == "exec") return steps;
  for (const std::string& command : project.manifest.setup)
    steps.push_back({.command = command, .setup = true, .directory = home});
  const std::optional<std::vector<std::string>>& given = plan.options.checks;
  for (const std::string& command : given ? *given : project.manifest.checks)
    steps.push_back({.command = command, .directory = given ? plan.directory : home});
  return steps;
}

absl::Status PlanSteps(const Project& project, SessionPlan& plan) {
  size_t bytes = 0;
  for (const CheckResult& step : plan.parent.steps.value_or(StepsOf(project, plan))) {
    if (Trim(step.command).empty())
      return Invalid("a check is empty, and would always pass; give a command");
    bytes += step.command.size();
    plan.steps.push_back({.command = step.command,
                          .setup = step.setup,
                          .outcome = "not run",
                          .directory = step.directory});
    // The agent can then run the checks too.
    for (std::string& program : ProgramsIn(step.command))
      plan.policy.box.programs.push_back(std::move(program));
  }
  if (bytes <= kMaxCheckBytes && plan.steps.size() <= kMaxChecks) return absl::OkStatus();
  return TooLarge("the checks are past the limit of 200 commands or 32 KiB; put them in a script");
}

absl::Status CheckBox(BoxSpec box) {
  box.argv = {"true"};
  ABX_RETURN_IF_ERROR(ValidateSpec(box));
  return EgressRules::Compile(box.egress).status();
}

absl::Status CheckSizes(const SessionOptions& options) {
  if (options.task.size() > kMaxTaskBytes) {
    return TooLarge(
        "the task is longer than the limit of 100,000 bytes; put the rest in a file of the "
        "project");
  }
  if (options.agent.size() > kMaxLabelBytes || options.model.size() > kMaxLabelBytes)
    return TooLarge("the name of an agent or a model is longer than the limit of 256 bytes");
  return absl::OkStatus();
}

// Returns the URNs of what it added to `prompt`.
std::vector<std::string> AddOffers(const RunServices::Context& context, std::string_view task,
                                   std::string& prompt, std::vector<std::string>& warnings) {
  const absl::StatusOr<std::vector<Offer>> offers = context->services.offer(context, task);
  if (!offers.ok()) warnings.push_back(Cat("no lessons are offered: ", offers.status().message()));
  std::vector<std::string> urns;
  for (const Offer& offer : offers.value_or(std::vector<Offer>())) {
    if (prompt.size() + offer.text.size() > kMaxTaskBytes) break;
    if (urns.empty()) prompt += "\n\nFrom earlier runs on this project, which may or may not help:";
    Append(prompt, "\n- ", offer.text);
    urns.push_back(offer.urn);
  }
  return urns;
}

}  // namespace

std::vector<fs::path> PrivatePaths(const State& state) {
  return {state.directory(), DefaultStateDirectory(), ConfigDirectory(),
          GetEnv("AGENTBOX_KEY_FILE"), GetEnv("AGENTBOX_SECRETS")};
}

absl::StatusOr<SessionPlan> SessionPlan::Make(const Runs::Context& context, std::string_view kind,
                                              const SessionOptions& options, Policy policy,
                                              ParentRun parent) {
  const Project& project = context.project;
  const Origin& origin = options.origin;
  ABX_RETURN_IF_ERROR(CheckSizes(options));
  ABX_RETURN_IF_ERROR(CheckBox(policy.box));
  if (origin.dirty && !origin.base.empty())
    return Invalid("uncommitted changes belong to HEAD; give --dirty or --base, not both");
  if (options.workspace != kCopy && (origin.dirty || !origin.base.empty() || options.baseline))
    return Invalid("a base, uncommitted changes and a baseline need a workspace that is a copy");
  if (options.workspace == kInPlace) {
    const MountGuard guard(HomeDirectory(), PrivatePaths(context.state));
    ABX_RETURN_IF_ERROR(guard.Check(project.root));
  }
  SessionPlan plan{.kind = Cat(kind),
                   .options = options,
                   .policy = std::move(policy),
                   .parent = std::move(parent)};
  if (options.workspace == kCopy) {
    ABX_ASSIGN_OR_RETURN(plan.repository, Repository::Open(project.root, origin.base));
    plan.directory = plan.parent.directory.value_or(project.RelativePath(project.directory));
  }
  ABX_RETURN_IF_ERROR(PlanSteps(project, plan));
  if (options.baseline && (plan.steps.empty() || plan.steps.back().setup))
    return Invalid("a baseline needs checks; give one with --verify");
  return plan;
}

SessionOptions SessionOptionsFor(const RunOptions& options) {
  return {.agent = options.agent,
          .model = options.model,
          .task = options.task,
          .checks = options.checks,
          .keep_workspace = options.keep_workspace,
          .origin = options.origin,
          .baseline = options.baseline};
}

absl::StatusOr<RunPlan> RunPlan::Make(const RunServices::Context& shared, RunOptions options) {
  ABX_RETURN_IF_ERROR(shared->CheckReady());
  ABX_ASSIGN_OR_RETURN(Recalled recalled, Recall(*shared, options));
  return Make(shared, options, std::move(recalled));
}

absl::StatusOr<RunPlan> RunPlan::Make(const RunServices::Context& shared, const RunOptions& options,
                                      Recalled recalled) {
  const Runs::Context& context = *shared;
  ABX_ASSIGN_OR_RETURN(Policy policy, Policy::Resolve(context, options.grants));
  if (options.max_tokens == 0) return Invalid("the budget must be at least one token");
  if (options.max_tokens) policy.box.limits.tokens = options.max_tokens;
  std::string prompt = options.task + recalled.report;
  // A replay is a comparison, which what the others learnt would spoil.
  std::vector<std::string> offered;
  if (options.replay.empty()) offered = AddOffers(shared, options.task, prompt, policy.warnings);
  ABX_ASSIGN_OR_RETURN(AgentLaunch launch, AgentLaunch::Plan(context, options, prompt, policy));
  BoxSpec box = policy.box;
  launch.AddTo(box);
  ABX_RETURN_IF_ERROR(EgressRules::Compile(box.egress).status());
  if (!recalled.egress.empty() &&
      recalled.egress != DescribeBox(policy.box, nullptr)["egress"].Canonical())
    policy.warnings.emplace_back("the hosts that are allowed differ from the earlier run's");
  SessionOptions session = SessionOptionsFor(options);
  session.model = launch.model;
  ABX_ASSIGN_OR_RETURN(
      SessionPlan plan,
      SessionPlan::Make(context, "run", session, std::move(policy), std::move(recalled.parent)));
  ABX_ASSIGN_OR_RETURN(plan.request, DescribeRequest(options, plan.policy));
  plan.inbound = options.inbound;
  plan.offered = std::move(offered);
  return RunPlan{.session = std::move(plan), .launch = std::move(launch)};
}

}  // namespace agentbox
