#include "run/checker.h"

#include "base/error.h"
#include "run/setup_cache.h"

namespace agentbox {

RunStatus StatusOf(const Outcome& failure) {
  if (failure.ending == Outcome::Ending::kTimedOut) return RunStatus::kTimedOut;
  return failure.ending == Outcome::Ending::kCancelled ? RunStatus::kCancelled : RunStatus::kFailed;
}

absl::StatusOr<RunStatus> Checker::Run(const Site& site, std::vector<CheckResult>& steps,
                                       std::string_view role, const OnLookup& on_lookup) const {
  const bool setup = role == "setup";
  BoxSpec box = setup ? policy_.SetupBox() : policy_.box;
  box.workspace = site.workspace;
  box.home = site.home;
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(box.home));
  const char* doing = role == "baseline" ? "Checking without the patch: " : "Checking: ";
  RunStatus status = RunStatus::kPassed;
  for (CheckResult& step : steps) {
    if (step.setup != setup) continue;
    ABX_RETURN_IF_ERROR(
        recorder_.Tell(Progress::Kind::kPhase, Cat(setup ? "Setting up: " : doing, step.command)));
    if (!IsDirectory(site.workspace / step.directory)) {
      step.outcome = Cat("there is no directory ", step.directory);
      return RunStatus::kFailed;
    }
    box.argv = {"/bin/sh", "-c", step.command};
    box.directory = step.directory;
    ABX_ASSIGN_OR_RETURN(const CommandResult ran,
                         executor_.Run({.role = role, .spec = box, .on_lookup = on_lookup}));
    step.passed = ran.outcome.ok();
    step.exit_status = ran.outcome.exit_status();
    step.outcome = ran.outcome.Describe();
    if (step.passed) continue;
    status = StatusOf(ran.outcome);
    if (setup || status != RunStatus::kFailed) break;
  }
  return status;
}

std::string Checker::RecipeFor(const Json& commands) const {
  const BoxSpec box = policy_.SetupBox();
  Json recipe = Json::Object({{"project", project_.native()},
                              {"commands", commands},
                              {"tools", box.programs},
                              {"search", GetEnv("PATH")},
                              {"box", DescribeBox(box, nullptr).Without("limits")}});
  if (policy_.root) recipe.Set("image", policy_.root->digest);
  for (const auto& [name, value] : box.env) recipe.Set("$" + name, value);
  for (const auto& [name, value] : box.secrets) recipe.Set("<" + name, value);
  return recipe.Canonical();
}

absl::StatusOr<RunStatus> Checker::SetUp(const Site& site, std::vector<CheckResult>& steps) const {
  Json::Array commands;
  for (const CheckResult& step : steps) {
    if (step.setup) commands.emplace_back(Cat(step.directory, ' ', step.command));
  }
  // What a set-up does to one of the user's own servers, such as a database, cannot be copied.
  if (commands.empty() || site.kind == Site::Kind::kInPlace || cache_.empty() ||
      !policy_.box.egress.forward.empty())
    return Run(site, steps, "setup");
  ABX_ASSIGN_OR_RETURN(SetupCache cache,
                       SetupCache::Open(cache_, site.workspace, RecipeFor(commands)));
  ABX_ASSIGN_OR_RETURN(const bool restored, cache.Restore(site.home));
  if (restored) {
    for (CheckResult& step : steps) {
      if (!step.setup) continue;
      step.passed = true;
      step.exit_status = 0;
      step.outcome = "from the cache";
    }
    ABX_RETURN_IF_ERROR(recorder_.Queue("setup.cached", Json::Object({{"commands", commands}})));
    ABX_RETURN_IF_ERROR(recorder_.Tell(Progress::Kind::kPhase, "Setting up from the cache"));
    return RunStatus::kPassed;
  }
  if (site.kind != Site::Kind::kPristine) return Run(site, steps, "setup");
  ABX_ASSIGN_OR_RETURN(const RunStatus status,
                       Run(site, steps, "setup", std::bind_front(&SetupCache::Note, &cache)));
  // Without a cache the run is only slower.
  if (status == RunStatus::kPassed) cache.Save(site.home).IgnoreError();
  return status;
}

absl::StatusOr<RunStatus> Checker::Check(const Site& site, std::vector<CheckResult>& steps,
                                         std::string_view role) const {
  ABX_ASSIGN_OR_RETURN(const RunStatus status, SetUp(site, steps));
  if (status != RunStatus::kPassed) return status;
  return Run(site, steps, role);
}

}  // namespace agentbox
