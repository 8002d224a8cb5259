// Finding the step at which the checks' result turned.

#include "project/step_history.h"
#include "project/stored_work.h"
#include "run/looking_back.h"
#include "run/stored_options.h"

namespace agentbox {
namespace {

// Where both ends give the same, this many steps between them are tried.
constexpr size_t kMaxProbes = 16;

class Bisector {
 public:
  Bisector(CheckedSession& session, WorkCopy& copy, const StepHistory& history, Bisection& result)
      : session_(session), copy_(copy), history_(history), result_(result) {}

  absl::Status Search() {
    for (std::string before; const StepTaken& step : history_.stored().events.steps) {
      if (step.tree && std::exchange(before, step.tree->text) != step.tree->text)
        changing_.push_back(step.step);
    }
    size_t high = changing_.size() - 1;
    ABX_LET(result_.passes, Passes(high));
    ABX_LET(const std::optional<size_t> other, FindOther());
    if (!other) return absl::OkStatus();
    for (const auto& [index, passes] : tried_) {
      if (index > *other) high = std::min(high, index);
    }
    for (size_t low = *other; high - low > 1;) {
      const size_t middle = low + ((high - low) / 2);
      ABX_LET(const bool passes, Passes(middle));
      (passes == result_.passes ? high : low) = middle;
    }
    result_.step = changing_[high];
    return absl::OkStatus();
  }

 private:
  // One that does not give what the end gives: the start, or else the latest that is found. A test
  // that the run itself added and then broke fails at both ends.
  absl::StatusOr<std::optional<size_t>> FindOther() {
    const size_t last = changing_.size() - 1;
    std::vector<size_t> candidates = {0};
    for (size_t part = kMaxProbes; part > 0; --part)
      candidates.push_back(last * part / (kMaxProbes + 1));
    for (const size_t index : candidates) {
      ABX_LET(const bool passes, Passes(index));
      if (passes != result_.passes) return index;
    }
    return std::nullopt;
  }

  absl::StatusOr<bool> Passes(size_t index) {
    if (const auto known = tried_.find(index); known != tried_.end()) return known->second;
    const uint64_t step = changing_[index];
    Recorder& recorder = session_.session().recorder();
    ABX_TRY(recorder.Tell(Progress::Kind::kPhase, Cat("Trying step ", step)));
    ABX_LET(const std::string tree, history_.TreeAt(step));
    ABX_LET(const RunStatus status, session_.checker().CheckTree(copy_, tree));
    if (status == RunStatus::kCancelled) return absl::CancelledError("the search was cancelled");
    const bool passes = status == RunStatus::kPassed;
    ABX_TRY(recorder.events().Append(StepChecked{step, passes}));
    (passes ? result_.passed : result_.failed).push_back(step);
    return tried_[index] = passes;
  }

  CheckedSession& session_;
  WorkCopy& copy_;
  const StepHistory& history_;
  Bisection& result_;
  std::vector<uint64_t> changing_;  // The start, and each step that changed files.
  std::map<size_t, bool> tried_;    // By their places in that.
};

absl::StatusOr<RunPlan> PlanBisect(const ProjectStore& store, const RunResult& run,
                                   const BisectOptions& given) {
  ABX_LET(Json request, RequestOf(store, run));
  for (const char* name : {"command", "args", "files"}) request.Erase(name);
  RunOptions options{.task = "Find the step of run " + run.id + " that turned the checks",
                     .grants = given.grants};
  ABX_TRY(InheritRequest(run, request, options));
  options.agent = options.model = "";
  options.origin.base = run.base_commit;
  ABX_LET(ParentRun parent, ParentFrom(store, run, /*go_on=*/false));
  if (parent.link) parent.link->relation = "bisects";
  parent.protect = run.protect;
  options.checks = given.checks;
  if (!run.checks.empty()) {
    ABX_LET(parent.steps, StepsToRepeat(run, given.checks, store.project->manifest));
  }
  // The other repositories are as the run left them.
  if (!run.with.empty()) parent.run = run;
  ABX_LET(Policy policy, Policy::Resolve(*store.project, store.state, options.grants));
  ABX_LET(RunPlan plan, RunPlan::Outline(store, options, std::move(policy), parent));
  if (std::exchange(plan.session.outline.checks, {}).empty())
    return Invalid("run ", run.id, " had no checks; give one with --verify");
  plan.session.outline.kind = "bisect";
  plan.session.home = SessionPlan::Home::kInMemory;
  plan.checks.set_up_workspace = false;
  return plan;
}

absl::Status BisectIn(const ProjectStore& store, const RunResult& run, CheckedSession& session,
                      Bisection& result) {
  ABX_TRY(session.Prepare());
  std::optional<WorkCopy>& copy = session.session().copy();
  if (!copy) return Unready("run ", run.id, " did not work on a copy of a commit");
  ABX_LET(const StepHistory history, StepHistory::Open(store, run, copy->maker().modules()));
  return Bisector(session, *copy, history, result).Search();
}

}  // namespace

absl::StatusOr<Bisection> Bisect(const Runner& runner, const BisectOptions& options,
                                 RunObserver observer) {
  const ProjectStore& store = runner.store();
  ABX_TRY(store.project.CheckReady());
  ABX_LET(const RunResult run, ChooseRunWithWork(store, options.run));
  ABX_TRY(CheckCanFollow(run));
  ABX_TRY(StoredSteps::Of(store.runs, run).status());
  ABX_LET(RunPlan plan, PlanBisect(store, run, options));
  ABX_LET(const auto session, runner.Begin(plan, std::move(observer)));
  const std::stop_callback cancel(options.stop, [&] { session->session().executor().Cancel(); });
  Bisection result{.run = run.id, .id = session->session().id()};
  const absl::Status searched = BisectIn(store, run, *session, result);
  ABX_TRY(searched.ok() ? session->Finish(std::nullopt).status()
                        : session->Finish(searched).status());
  ABX_TRY(searched);
  std::ranges::sort(result.passed);
  std::ranges::sort(result.failed);
  return result;
}

}  // namespace agentbox
