// A session after its last command: patch, checks and seal.

#include <algorithm>
#include <set>

#include <absl/time/clock.h>

#include "base/error.h"
#include "run/check_scripts.h"
#include "run/session_impl.h"
#include "run/stored_work.h"
#include "run/summary.h"
#include "telemetry/telemetry.h"

namespace agentbox {

using enum SessionOptions::Workspace;

namespace {

void Report(Telemetry& telemetry, const RunResult& run) {
  constexpr Metric kRuns = {"agentbox_runs_total", "Runs that have ended."};
  constexpr Metric kTime = {"agentbox_run_duration_seconds", "How long they took."};
  constexpr Metric kTokens = {"agentbox_tokens_total", "Tokens that they spent."};
  const std::string_view status = RunStatusName(run.status);
  const Usage& usage = run.usage;
  telemetry.Count(kRuns, {{"kind", run.kind}, {"agent", run.agent}, {"status", status}});
  telemetry.Time(kTime, {{"kind", run.kind}}, run.elapsed);
  if (usage.input)
    telemetry.Count(kTokens, {{"agent", run.agent}, {"type", "input"}}, *usage.input);
  if (usage.output)
    telemetry.Count(kTokens, {{"agent", run.agent}, {"type", "output"}}, *usage.output);
  if (!telemetry.traces()) return;
  const bool agent = !run.agent.empty();
  telemetry.Export(
      {.name = agent ? "invoke_agent " + run.agent : "agentbox." + run.kind,
       .start = run.started,
       .run = run.id,
       .is_run = true,
       .error = Cat(
           run.status == RunStatus::kPassed || run.status == RunStatus::kUnchecked ? "" : status),
       .attributes = Json::Object({{"agentbox.run.id", run.id},
                                   {"agentbox.run.status", status},
                                   {"gen_ai.operation.name", OrNull(agent ? "invoke_agent" : "")},
                                   {"gen_ai.agent.name", OrNull(run.agent)},
                                   {"gen_ai.agent.id", OrNull(run.agent_did)},
                                   {"gen_ai.request.model", OrNull(run.model)},
                                   {"gen_ai.usage.input_tokens", usage.input},
                                   {"gen_ai.usage.output_tokens", usage.output},
                                   {"gen_ai.usage.cache_read.input_tokens", usage.cached}})});
}

}  // namespace

Session::Impl::~Impl() {
  if (!started_) {
    RemoveTree(directory_.path()).IgnoreError();
  } else if (!finished_) {
    executor_.Cancel();
    Finish(std::nullopt).IgnoreError();
  }
}

absl::StatusOr<RunResult> Session::Impl::Finish(
    const absl::StatusOr<std::optional<Outcome>>& work) {
  const std::lock_guard once(finish_mutex_);
  if (finished_) return *finished_;
  {
    std::unique_lock lock(mutex_);
    finishing_ = true;
    idle_.wait(lock, [this] { return running_ == 0; });
  }
  attendant_->Close();
  // From here on, only this thread changes result_.
  absl::Status failure = absl::IsCancelled(work.status()) ? absl::OkStatus() : work.status();
  // Even after a failure, whatever work was done is saved.
  if (maker_) failure.Update(SavePatch());
  if (failure.ok()) failure = Conclude(work.value_or(std::nullopt));
  if (failure.ok() && plan_.kind == "run" && !executor_.cancelled()) {
    if (const absl::Status reviewed = attendant_->Review(result_); !reviewed.ok())
      failure = Warn(Cat("no lessons were distilled: ", reviewed.message()));
  }
  if (!failure.ok()) {
    result_.status = RunStatus::kInterrupted;
    result_.outcome = recorder_.Excerpt(Cat(failure.message()), 2000);
  }
  // This comes first so that, on a full disk, it makes room for the seal.
  CleanUp();

  recorder_.ReportHosts(result_);
  spending_.Report(result_);
  if (const Json enforced = executor_.enforced_policy(); !enforced.is_null())
    result_.policy = enforced.Canonical();
  result_.elapsed = absl::Now() - result_.started;
  const absl::StatusOr<Json> sealed = recorder_.Seal(SummaryOf(result_));
  failure.Update(sealed.status());
  if (sealed.ok()) {
    Report(*context_->telemetry, ResultFrom(*sealed));
    RemoveTree(RunDirectory::UnrecordedIn(directory_.path())).IgnoreError();
  }
  directory_.Release();
  home_lock_.Reset();
  failure.Update(recorder_.DeliverEvents());
  if (!failure.ok()) {
    const std::string kept =
        maker_ && !result_.patch && Exists(workspace_)
            ? Cat("; its files are kept in ", workspace_, ", and `abx diff` makes a patch of them")
            : "";
    const std::string message = Cat("run ", id_, " was interrupted: ", failure.message(), kept);
    return finished_.emplace(absl::Status(failure.code(), recorder_.redactor().Redact(message)));
  }
  RunResult result = ResultFrom(*sealed);
  result.project = context_->project.root;
  return finished_.emplace(std::move(result));
}

absl::Status Session::Impl::Conclude(const std::optional<Outcome>& work) {
  if (work) {
    result_.exit_status = work->exit_status();
    result_.outcome =
        result_.outcome.empty() ? work->Describe() : Cat(work->Describe(), ": ", result_.outcome);
    if (!work->ok()) {
      result_.status = StatusOf(*work);
      return absl::OkStatus();
    }
  }
  result_.status = result_.checks.empty() ? RunStatus::kUnchecked : RunStatus::kPassed;
  const absl::Status checked = executor_.cancelled() ? absl::CancelledError("") : RunChecks();
  if (!absl::IsCancelled(checked)) return checked;
  result_.status = RunStatus::kCancelled;
  return absl::OkStatus();
}

absl::Status Session::Impl::SavePatch() {
  if (!maker_) return absl::OkStatus();
  recorder_.Tell(Progress::Kind::kPhase, "Taking the patch").IgnoreError();
  const bool stays = plan_.options.keep_workspace;
  ABX_ASSIGN_OR_RETURN(const SavedWork work,
                       SaveWork(context_->state, directory_.path(), maker_->modules(),
                                maker_->base(), outset_, recorder_.redactor(), stays, result_));
  final_tree_ = work.tree;
  // Before the checks get their copy, so that the disk never has both.
  (stays ? RemoveRepositories(workspace_) : RemoveTree(workspace_)).IgnoreError();
  for (const std::string& warning : work.warnings) ABX_RETURN_IF_ERROR(Warn(warning));
  return recorder_.Append("patch", SummaryOf(result_)["patch"]);
}

// The final tree, with the protected paths as the base has them. Notes which checks the patch
// changes all the same.
absl::StatusOr<std::string> Session::Impl::TreeToCheck(const WorkspaceMaker& maker) {
  const Git git = maker.modules().git();
  TreeEntries edits;
  if (!result_.protect.empty()) {
    std::set<std::string> paths;
    for (const std::string& tree : {maker.base(), final_tree_}) {
      ABX_ASSIGN_OR_RETURN(const auto matching, MatchInTree(git, tree, result_.protect));
      paths.insert(matching.begin(), matching.end());
    }
    ABX_ASSIGN_OR_RETURN(const auto changes, CompareTrees(git, maker.base(), final_tree_));
    for (const TreeChange& change : changes) {
      if (paths.contains(change.path)) edits[change.path] = change.before;
    }
  }
  ABX_ASSIGN_OR_RETURN(std::string tree, EditTree(git, final_tree_, edits));
  for (CheckResult& step : result_.checks) {
    step.changed = ChangedScripts(git, maker.base(), tree, step);
    if (!result_.patch) continue;
    for (FileChange& file : result_.patch->files) {
      if ((Has(step.changed, file.path) || Has(step.changed, file.from)) &&
          !Has(file.flags, "check"))
        file.flags.emplace_back("check");
    }
  }
  return tree;
}

absl::Status Session::Impl::RunChecks() {
  if (result_.checks.empty()) return absl::OkStatus();
  // The checks share a workspace and a HOME that the agent never saw.
  Site site{workspace_, directory_.scratch() / "check-home"};
  if (maker_ && result_.patch) {
    site.workspace = directory_.scratch() / "check";
    site.kind = Site::Kind::kPatched;
    ABX_ASSIGN_OR_RETURN(const std::string tree, TreeToCheck(*maker_));
    ABX_RETURN_IF_ERROR(maker_->CheckOut(site.workspace, tree));
  }
  ABX_ASSIGN_OR_RETURN(result_.status, checker().Check(site, result_.checks, "check"));
  return absl::OkStatus();
}

void Session::Impl::CleanUp() {
  const bool unsaved = maker_ && !result_.patch;
  if (!(plan_.options.keep_workspace && prepared_) && !unsaved) {
    RemoveTree(directory_.scratch()).IgnoreError();
    return;
  }
  KeepOnlyUnsavedWork(directory_.path());
  if (!unsaved && mode() != kInPlace)
    recorder_.Tell(Progress::Kind::kPhase, Cat("The workspace is kept in ", workspace_))
        .IgnoreError();
}

}  // namespace agentbox
