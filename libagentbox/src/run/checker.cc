#include "run/checker.h"

#include "base/error.h"
#include "run/setup_cache.h"

namespace agentbox {

RunStatus StatusOf(const Outcome& failure) {
  if (failure.ending == Outcome::Ending::kTimedOut) return RunStatus::kTimedOut;
  return failure.ending == Outcome::Ending::kCancelled ? RunStatus::kCancelled : RunStatus::kFailed;
}

absl::StatusOr<RunStatus> Checker::Run(const Site& site, std::vector<CheckResult>& steps,
                                       std::string_view role) const {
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
    ABX_ASSIGN_OR_RETURN(const CommandResult ran, executor_.Run({.role = role, .spec = box}));
    step.passed = ran.outcome.ok();
    step.exit_status = ran.outcome.exit_status();
    step.outcome = ran.outcome.Describe();
    if (step.passed) continue;
    status = StatusOf(ran.outcome);
    if (setup || status != RunStatus::kFailed) break;
  }
  return status;
}

absl::StatusOr<Checker::Prepared> Checker::SetUp(const Site& site,
                                                 std::vector<CheckResult>& steps) const {
  const BoxSpec box = policy_.SetupBox();
  Json recipe =
      Json::Object({{"project", context_.project.root.native()}, {"tools", box.programs}});
  if (policy_.root) recipe.Set("image", policy_.root->digest);
  for (const auto& [name, value] : box.env) recipe.Set("$" + name, value);
  Json::Array commands;
  for (const CheckResult& step : steps) {
    if (step.setup) commands.emplace_back(Cat(step.directory, ' ', step.command));
  }
  Prepared prepared;
  if (commands.empty() || site.kind == Site::Kind::kInPlace) {
    ABX_ASSIGN_OR_RETURN(prepared.status, Run(site, steps, "setup"));
    return prepared;
  }
  ABX_ASSIGN_OR_RETURN(SetupCache cache,
                       SetupCache::Open(context_.state.directory() / "cache", site.workspace,
                                        recipe.Set("commands", commands).Canonical()));
  const bool caching = context_.project.manifest.setup_cache;
  ABX_ASSIGN_OR_RETURN(const bool restored, caching ? cache.Restore(site.home) : false);
  if (restored) {
    for (CheckResult& step : steps) {
      if (!step.setup) continue;
      step.passed = true;
      step.exit_status = 0;
      step.outcome = "from the cache";
    }
    ABX_RETURN_IF_ERROR(recorder_.Queue("setup.cached", Json::Object({{"commands", commands}})));
    ABX_RETURN_IF_ERROR(recorder_.Tell(Progress::Kind::kPhase, "Setting up from the cache"));
  } else {
    ABX_ASSIGN_OR_RETURN(prepared.status, Run(site, steps, "setup"));
    // Without a cache the run is only slower.
    if (cache.Survey().ok() && caching && prepared.status == RunStatus::kPassed &&
        site.kind == Site::Kind::kPristine)
      cache.Save(site.home).IgnoreError();
  }
  prepared.added = cache.added();
  prepared.changed = cache.changed();
  return prepared;
}

absl::StatusOr<RunStatus> Checker::Check(const Site& site, std::vector<CheckResult>& steps,
                                         std::string_view role) const {
  ABX_ASSIGN_OR_RETURN(const Prepared prepared, SetUp(site, steps));
  if (prepared.status != RunStatus::kPassed) return prepared.status;
  return Run(site, steps, role);
}

}  // namespace agentbox
