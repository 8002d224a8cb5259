// What a reviewer does in the console. Each action reads its project's manifest afresh, as a
// command typed there would.

#include <ranges>

#include "api/app.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

// The run that the path names, and a runtime on its project.
absl::StatusOr<std::pair<RunResult, Runtime>> RunAtHome(const Call& call) {
  ABX_LET(RunResult run, call.app.store().runs.Choose(call.Text("id")));
  if (!IsDirectory(run.project)) {
    return Unready("run ", run.id, " was made in ", run.project,
                   ", which is gone; use `abx` in the repository that has taken its place");
  }
  ABX_LET(Runtime runtime, RuntimeAccess::Reopen(call.app.runtime, run.project));
  return std::pair(std::move(run), std::move(runtime));
}

absl::StatusOr<Reply> StartFromConsole(const Call& call, const Runtime& runtime,
                                       std::string resume) {
  RunOptions options{.agent = call.Text("agent"),
                     .task = call.Text("task"),
                     .model = call.Text("model"),
                     .command = call.Text("command"),
                     .resume = std::move(resume),
                     .name = call.Text("name"),
                     .detachable = true,
                     .at = call["at"].count()};
  if (call["verify"].is_array()) options.checks = call["verify"].strings();
  ABX_LET(const std::string id, call.app.tasks.Start(runtime.runs(), options));
  return id.empty() ? TooManyTasks() : ObjectReply({{"id", id}});
}

absl::StatusOr<Reply> DescribeConsole(Call& call) {
  ABX_LET(const Runtime runtime, RuntimeAccess::Reopen(call.app.runtime));
  const Manifest& manifest = runtime.project().manifest;
  const auto agents = std::views::keys(manifest.agents);
  return ObjectReply({{"writable", call.app.writable},
                      {"project", runtime.project().root.native()},
                      {"agents", Strings(agents.begin(), agents.end())},
                      {"checks", manifest.checks}});
}

absl::StatusOr<Reply> StartRun(Call& call) {
  ABX_LET(const Runtime runtime, RuntimeAccess::Reopen(call.app.runtime));
  return StartFromConsole(call, runtime, "");
}

absl::StatusOr<Reply> ContinueRun(Call& call) {
  ABX_LET(const auto found, RunAtHome(call));
  return StartFromConsole(call, found.second, found.first.id);
}

absl::StatusOr<Reply> ApplyToBranch(Call& call) {
  const std::string branch = Cat(Trim(call.Text("branch")));
  if (branch.empty()) return Invalid("give the branch a name");
  ABX_LET(const auto found, RunAtHome(call));
  ABX_LET(const Landing landing,
          found.second.runs().Land(found.first.id,
                                   {.branch = branch, .squash = call["squash"].is_true()}));
  return TextReply(landing.ToJson());
}

absl::StatusOr<Reply> AllowHost(Call& call) {
  ABX_LET(const auto found, RunAtHome(call));
  const auto& [run, runtime] = found;
  const Strings hosts = {call.Text("host")};
  const bool always = call["always"].is_true();
  if (always && (runtime.project().made_in_code || runtime.project().root != run.project))
    return Unready("the project of run ", run.id, " has no manifest here that could be changed");
  if (run.status == RunStatus::kRunning || !always) ABX_TRY(runtime.runs().Allow(run.id, hosts));
  if (!always) return ObjectReply({{"trusted", true}});
  ABX_LET(const Project project, runtime.state().AllowHosts(runtime.project(), hosts));
  return ObjectReply({{"trusted", runtime.state().IsTrusted(project)}});
}

// clang-format off
constexpr auto kActionRoutes = std::to_array<Route>({
  {"GET", "/v1/console", "owner", "Whether this can write, and the project with its agents and checks", "", "writable:b project:* agents:a checks:a", DescribeConsole},
  {"POST", "/v1/runs", "console:write", "Starts a run, which outlives the console", "agent:s task:s model?:s command?:s name?:s verify?:l", "id:s", StartRun, 202},
  {"POST", "/v1/runs/{id}/continue", "console:write", "Goes on with one, from its end or from after a step", "task:s at?:n", "id:s", ContinueRun, 202},
  {"POST", "/v1/runs/{id}/apply", "console:write", "Commits its work on a branch", "branch:s squash?:b", "commit:s commits:n warnings:a", ApplyToBranch},
  {"POST", "/v1/runs/{id}/allow", "console:write", "Lets a live run reach a host, and with `always` its project's later runs", "host:s always?:b", "trusted:b", AllowHost},
});
// clang-format on

}  // namespace

std::span<const Route> ActionRoutes() { return kActionRoutes; }

}  // namespace agentbox
