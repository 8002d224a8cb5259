#include "fleet/fleet.h"

#include "agentbox/compare.h"
#include "agentbox/fleet.h"
#include "fleet/submitter.h"

namespace agentbox {
namespace {

bool HasCluster(const ProjectStore& store) {
  return Has(std::array{"slurm", "kubernetes"},
             store.project->manifest.EffectiveAdapters().orchestrator);
}

absl::StatusOr<Batch> AwaitCluster(const ProjectStore& store, const JobRecord& job, bool renew,
                                   RunObserver observer) {
  ABX_LET(UniqueFd lock, job.Lock());
  if (renew) {
    ABX_TRY(RemoveTree(job.File("cancelled")));
    ABX_TRY(Submitter(store, job, observer).Renew());
  }
  const auto wait = [store, job, observer = std::move(observer)](const BatchRequests& requests) {
    return Submitter(store, job, observer).Wait(requests);
  };
  return Batch::Impl::Start(wait, job.id(), std::move(lock));
}

// The tasks of a job that are to run here, by their index.
using Plans = std::map<size_t, RunPlan>;

Results RunTasks(const Runner& runner, const JobRecord& job, const Plans& plans,
                 const RunObserver& observer, const BatchRequests& requests) {
  std::vector<BatchEntry> entries;
  for (const auto& [task, plan] : plans)
    entries.push_back({Cat(task + 1, '/', job.tasks().size()), plan,
                       std::bind_front(&JobRecord::NoteRun, &job, task)});
  ABX_TRY(CallHost(observer.on_progress,
                   Progress{.text = Cat("Job ", job.id(), ": ", plans.size(), " to run")}));
  ABX_TRY(RunSideBySide(runner, entries, job.jobs(), observer, requests, job.File("cancelled"))
              .status());
  if (requests.Look().cancels > 0) ABX_TRY(job.MarkCancelled());
  return job.Results(runner.store().runs);
}

Results RunAndPick(const Runner& runner, const std::vector<BatchEntry>& entries, size_t jobs,
                   const RunObserver& observer, const BatchRequests& requests) {
  ABX_LET(std::vector<RunResult> results, RunSideBySide(runner, entries, jobs, observer, requests));
  if (results.empty()) return results;
  const RunStore& runs = runner.store().runs;
  RunResult& best = results[BestRun(results)];
  best.chosen = true;
  ABX_TRY(ReplaceFile(runs.Directory(best.id).chosen(), "", 0600));
  ABX_TRY(ReplaceFile(runs.Directory(results.back().id).best(), best.id, 0600));
  return results;
}

absl::Status MakeOneBatch(std::vector<BatchEntry>& entries) {
  ABX_LET(const std::string batch, NewId());
  for (BatchEntry& entry : entries) entry.plan.session.outline.batch = batch;
  return absl::OkStatus();
}

absl::Status AddPlan(const Runner& runner, size_t task, const RunOptions& options, Plans& plans) {
  absl::StatusOr<RunPlan> plan = runner.PlanOneOfMany(options);
  ABX_TRY(Explain(Cat("task ", task + 1), plan.status()));
  plans.emplace(task, *std::move(plan));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Batch> Fleet::StartAll(const std::vector<RunOptions>& tasks, size_t jobs,
                                      RunObserver observer) const {
  ABX_TRY(store().project.CheckReady());
  ABX_TRY(CheckRunCount(tasks.size(), kMaxTasks));
  if (std::ranges::any_of(tasks,
                          [](const RunOptions& task) { return task.terminal || task.inbound; }))
    return Invalid("the runs of a job have neither a terminal nor inbound events");
  if (HasCluster(store())) {
    ABX_LET(const JobRecord job, SubmitToCluster(store(), tasks, jobs, observer));
    return AwaitCluster(store(), job, /*renew=*/false, std::move(observer));
  }
  ABX_LET(const Redactor redactor, JobRedactor(store()));
  Plans plans;
  Json::Array written;
  for (RunOptions task : tasks) {
    ABX_TRY(AddPlan(runner_, plans.size(), task, plans));
    // A resumed job starts from the same run and commit.
    for (std::string* run : {&task.replay, &task.from}) {
      if (!run->empty()) {
        ABX_LET(const RunResult chosen, store().runs.Choose(*run));
        *run = chosen.id;
      }
    }
    if (task.replay.empty() && task.from.empty() && !task.origin.dirty)
      task.origin.base = plans.rbegin()->second.session.outline.base_commit;
    const absl::StatusOr<Json> json = TaskToJson(task, redactor);
    written.push_back(json.value_or(Json::Object({{"lost", Cat(json.status().message())}})));
  }
  ABX_LET(const std::string id, NewId());
  ABX_LET(
      const JobRecord job,
      JobRecord::Create(store(), NewJobDocument(store(), id, "local", jobs).Set("tasks", written)));
  ABX_LET(UniqueFd lock, job.Lock());
  return Batch::Impl::Start(
      std::bind_front(RunTasks, runner_, job, std::move(plans), std::move(observer)), job.id(),
      std::move(lock));
}

absl::StatusOr<Batch> Fleet::ResumeJob(std::string_view job, RunObserver observer) const {
  ABX_LET(const JobRecord found, JobRecord::Find(store(), job));
  if (!found.local()) return AwaitCluster(store(), found, /*renew=*/true, std::move(observer));
  if (const fs::path place = found.document()["directory"].bytes();
      place != store().project->directory)
    return Unready("job ", found.id(), " was started in ", place, "; resume it there");
  ABX_LET(UniqueFd lock, found.Lock());
  Plans plans;
  for (const size_t task : found.Missing(store().runs)) {
    const Json& written = found.tasks()[task];
    if (written["lost"].is_string()) {
      ABX_TRY(CallHost(
          observer.on_progress,
          Progress{Progress::Kind::kWarning,
                   Cat("task ", task + 1, " cannot be resumed: ", written["lost"].str())}));
      continue;
    }
    ABX_TRY(AddPlan(runner_, task, OptionsFromJson(written), plans));
  }
  ABX_TRY(RemoveTree(found.File("cancelled")));
  return Batch::Impl::Start(
      std::bind_front(RunTasks, runner_, found, std::move(plans), std::move(observer)), found.id(),
      std::move(lock));
}

absl::StatusOr<bool> Fleet::CancelJob(std::string_view job) const {
  ABX_LET(const JobRecord found, JobRecord::Find(store(), job));
  if (found.Missing(store().runs).empty()) return false;
  const auto rival = [&](const JobRecord& other) {
    const JobInfo info = other.Describe(store().runs);
    return info.id != found.id() && info.project == store().project->root &&
           (info.status == "running" || (info.status == "unattended" && !other.local()));
  };
  if (Lower(Trim(job)) == "last" && std::ranges::any_of(JobRecord::All(store()), rival))
    return Unready("this project has several jobs under way; name one from `abx job list`");
  ABX_TRY(found.local() ? found.MarkCancelled() : Submitter(store(), found, {}).Cancel());
  return true;
}

absl::StatusOr<Batch> Fleet::BestOf(const RunOptions& options, size_t count, size_t jobs,
                                    RunObserver observer) const {
  ABX_TRY(CheckRunCount(count));
  if (options.terminal) return Invalid("several runs cannot share a terminal; give a task");
  ABX_LET(RunPlan plan, runner_.PlanOneOfMany(options));
  if (std::optional<uint64_t>& budget = plan.session.policy.box.limits.tokens) {
    if (*budget < count) return Invalid("the budget must have a token for each run");
    *budget /= count;
  }
  std::vector<BatchEntry> entries;
  for (size_t round = 1; round <= count; ++round) entries.push_back({Cat(round), plan});
  ABX_TRY(MakeOneBatch(entries));
  return Batch::Impl::Start(
      std::bind_front(RunAndPick, runner_, entries, jobs, std::move(observer)));
}

absl::StatusOr<Batch> Fleet::Replay(const ReplayOptions& options, RunObserver observer) const {
  ABX_LET(RunResult earlier, store().runs.Get(options.run));
  // Replays that ran side by side all have the same task.
  if (earlier.parent.value_or(RunLink()).relation != "replays") {
    ABX_LET(earlier, store().runs.Choose(options.run));
  }
  const Strings agents = options.agents.empty() ? std::vector{earlier.agent} : options.agents;
  const bool cluster = HasCluster(store());
  ABX_TRY(CheckRunCount(std::min(options.repeat, kMaxTasks + 1) * agents.size(),
                        cluster ? kMaxTasks : 100));
  std::vector<RunOptions> tasks;
  std::vector<BatchEntry> entries;
  for (const std::string& agent : agents) {
    RunOptions each = WithAgent(options.changes, agent);
    each.replay = earlier.id;
    tasks.insert(tasks.end(), options.repeat, each);
    if (cluster) continue;
    ABX_LET(const RunPlan plan, runner_.PlanOneOfMany(each));
    for (size_t round = 1; round <= options.repeat; ++round)
      entries.push_back({options.repeat == 1 ? agent : Cat(agent, ' ', round), plan});
  }
  if (cluster) return StartAll(tasks, options.jobs, std::move(observer));
  ABX_TRY(MakeOneBatch(entries));
  return Batch::Impl::Start([runner = runner_, entries, jobs = options.jobs,
                             observer = std::move(observer)](const BatchRequests& requests) {
    return RunSideBySide(runner, entries, jobs, observer, requests);
  });
}

}  // namespace agentbox
