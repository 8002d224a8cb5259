// The methods of Runs whose work goes where the orchestrator slot says.

#include <algorithm>

#include "agentbox/fleet.h"
#include "base/error.h"
#include "fleet/submitter.h"
#include "run/records.h"
#include "slots/backends.h"

namespace agentbox {
namespace {

bool HasCluster(const Runs::Context& context) {
  return Has(std::array{"slurm", "kubernetes"},
             context.project.manifest.EffectiveAdapters().orchestrator);
}

absl::StatusOr<Batch> AwaitCluster(const RunServices::Context& context, const JobRecord& job,
                                   bool renew, RunObserver observer) {
  ABX_ASSIGN_OR_RETURN(UniqueFd held, job.Lock());
  if (renew) {
    ABX_RETURN_IF_ERROR(RemoveTree(job.File("cancelled")));
    ABX_RETURN_IF_ERROR(Submitter(*context, job, observer).Renew());
  }
  const auto lock = std::make_shared<UniqueFd>(std::move(held));
  return Batch::Impl::Start(
      job.id(), [context, job, lock, observer = std::move(observer)](const Wishes& wishes) {
        const UniqueFd until_the_end = std::move(*lock);
        return Submitter(*context, job, observer).Wait(wishes);
      });
}

using Plans = std::map<size_t, RunPlan>;  // By task.

absl::StatusOr<Batch> RunHere(const RunServices::Context& context, const JobRecord& job,
                              UniqueFd held, Plans plans, RunObserver observer) {
  const auto lock = std::make_shared<UniqueFd>(std::move(held));
  return Batch::Impl::Start(
      job.id(),
      [context, job, lock, plans = std::move(plans),
       observer = std::move(observer)](const Wishes& wishes) -> Results {
        const UniqueFd until_the_end = std::move(*lock);
        std::vector<BatchEntry> entries;
        for (const auto& [task, plan] : plans)
          entries.push_back({Cat(task + 1, '/', job.tasks().size()), plan,
                             std::bind_front(&JobRecord::NoteRun, &job, task)});
        ABX_RETURN_IF_ERROR(
            CallHost(observer.on_progress,
                     Progress{.text = Cat("Job ", job.id(), ": ", plans.size(), " to run")}));
        ABX_RETURN_IF_ERROR(RunSideBySide(context, std::move(entries),
                                          job.document()["jobs"].count().value_or(0), observer,
                                          wishes, job.File("cancelled"))
                                .status());
        if (wishes.cancels > 0) ABX_RETURN_IF_ERROR(ReplaceFile(job.File("cancelled"), "", 0600));
        return job.Results(*context);
      });
}

absl::Status AddPlan(const RunServices::Context& context, size_t task, const RunOptions& options,
                     Plans& plans) {
  absl::StatusOr<RunPlan> plan = RunPlan::Make(context, options);
  ABX_RETURN_IF_ERROR(Explain(Cat("task ", task + 1), plan.status()));
  plans.emplace(task, *std::move(plan));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Redactor> JobRedactor(const RunServices::Context& context, const Runs& runs) {
  RedactorOptions options = context->project.manifest.redaction;
  options.secrets = Backends::Create(context, runs, {})->KnownSecrets();
  return Redactor::Create(options);
}

absl::StatusOr<Batch> Runs::StartAll(const std::vector<RunOptions>& tasks, size_t jobs,
                                     RunObserver observer) const {
  ABX_RETURN_IF_ERROR(context_->CheckReady());
  ABX_RETURN_IF_ERROR(CheckRunCount(tasks.size(), kMaxTasks));
  if (std::ranges::any_of(tasks,
                          [](const RunOptions& task) { return task.terminal || task.inbound; }))
    return Invalid("the runs of a job have neither a terminal nor inbound events");
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, JobRedactor(context_, *this));
  if (HasCluster(*context_)) {
    ABX_ASSIGN_OR_RETURN(const JobRecord job,
                         SubmitToCluster(*context_, tasks, jobs, redactor, observer));
    return AwaitCluster(context_, job, /*renew=*/false, std::move(observer));
  }
  Plans plans;
  Json::Array written;
  for (RunOptions task : tasks) {
    ABX_RETURN_IF_ERROR(AddPlan(context_, plans.size(), task, plans));
    // A resumed job starts from the same run and commit.
    for (std::string* run : {&task.replay, &task.from}) {
      if (!run->empty()) {
        ABX_ASSIGN_OR_RETURN(const RunResult chosen, Choose(*run));
        *run = chosen.id;
      }
    }
    if (task.replay.empty() && task.from.empty() && !task.origin.dirty)
      task.origin.base = plans.rbegin()->second.session.repository.value_or(Repository()).head;
    const absl::StatusOr<Json> json = TaskToJson(task, redactor);
    written.push_back(json.value_or(Json::Object({{"lost", Cat(json.status().message())}})));
  }
  ABX_ASSIGN_OR_RETURN(const std::string id, NewId());
  ABX_ASSIGN_OR_RETURN(
      const JobRecord job,
      JobRecord::Create(*context_,
                        NewJobDocument(*context_, id, "local", jobs).Set("tasks", written)));
  ABX_ASSIGN_OR_RETURN(UniqueFd lock, job.Lock());
  return RunHere(context_, job, std::move(lock), std::move(plans), std::move(observer));
}

absl::StatusOr<Batch> Runs::ResumeJob(std::string_view job, RunObserver observer) const {
  ABX_ASSIGN_OR_RETURN(const JobRecord found, JobRecord::Find(*context_, job));
  if (!found.local()) return AwaitCluster(context_, found, /*renew=*/true, std::move(observer));
  if (const fs::path place = found.document()["directory"].bytes();
      place != context_->project.directory)
    return Unready("job ", found.id(), " was started in ", place, "; resume it there");
  ABX_ASSIGN_OR_RETURN(UniqueFd lock, found.Lock());
  Plans plans;
  for (const size_t task : found.Missing(*context_)) {
    const Json& written = found.tasks()[task];
    if (written["lost"].is_string()) {
      ABX_RETURN_IF_ERROR(CallHost(
          observer.on_progress,
          Progress{Progress::Kind::kWarning,
                   Cat("task ", task + 1, " cannot be resumed: ", written["lost"].str())}));
      continue;
    }
    ABX_RETURN_IF_ERROR(AddPlan(context_, task, TaskFrom(written), plans));
  }
  ABX_RETURN_IF_ERROR(RemoveTree(found.File("cancelled")));
  return RunHere(context_, found, std::move(lock), std::move(plans), std::move(observer));
}

absl::StatusOr<bool> Runs::CancelJob(std::string_view job) const {
  ABX_ASSIGN_OR_RETURN(const JobRecord found, JobRecord::Find(*context_, job));
  if (found.Missing(*context_).empty()) return false;
  const auto rival = [&](const JobRecord& other) {
    const JobInfo info = other.Describe(*context_);
    return info.id != found.id() && info.project == context_->project.root &&
           (info.status == "running" || (info.status == "unattended" && !other.local()));
  };
  if (Lower(Trim(job)) == "last" && std::ranges::any_of(JobRecord::All(*context_), rival))
    return Unready("this project has several jobs under way; name one from `abx job list`");
  ABX_RETURN_IF_ERROR(found.local() ? ReplaceFile(found.File("cancelled"), "", 0600)
                                    : Submitter(*context_, found, {}).Cancel());
  return true;
}

absl::StatusOr<std::vector<RunResult>> Runs::JobResults(std::string_view job) const {
  ABX_ASSIGN_OR_RETURN(const JobRecord found, JobRecord::Find(*context_, job));
  return found.Results(*context_);
}

absl::StatusOr<JobInfo> Runs::GetJob(std::string_view job) const {
  ABX_ASSIGN_OR_RETURN(const JobRecord found, JobRecord::Find(*context_, job));
  return found.Describe(*context_);
}

absl::StatusOr<std::vector<JobInfo>> Runs::Jobs() const {
  std::vector<JobInfo> jobs;
  for (const JobRecord& job : JobRecord::All(*context_)) jobs.push_back(job.Describe(*context_));
  return jobs;
}

absl::StatusOr<Batch> Runs::Replay(const ReplayOptions& options, RunObserver observer) const {
  ABX_ASSIGN_OR_RETURN(RunResult earlier, Get(options.run));
  // Replays that ran side by side all have the same task.
  if (earlier.parent.value_or(RunLink()).relation != "replays") {
    ABX_ASSIGN_OR_RETURN(earlier, Choose(options.run));
  }
  const std::vector<std::string> agents =
      options.agents.empty() ? std::vector{earlier.agent} : options.agents;
  const bool cluster = HasCluster(*context_);
  ABX_RETURN_IF_ERROR(CheckRunCount(std::min(options.repeat, kMaxTasks + 1) * agents.size(),
                                    cluster ? kMaxTasks : 100));
  std::vector<RunOptions> tasks;
  std::vector<BatchEntry> entries;
  for (const std::string& agent : agents) {
    RunOptions each = WithAgent(options.changes, agent);
    each.replay = earlier.id;
    tasks.insert(tasks.end(), options.repeat, each);
    if (cluster) continue;
    ABX_ASSIGN_OR_RETURN(const RunPlan plan, RunPlan::Make(context_, each));
    for (size_t round = 1; round <= options.repeat; ++round)
      entries.push_back({options.repeat == 1 ? agent : Cat(agent, ' ', round), plan});
  }
  if (cluster) return StartAll(tasks, options.jobs, std::move(observer));
  return Batch::Impl::Start("", [context = context_, entries, jobs = options.jobs,
                                 observer = std::move(observer)](const Wishes& wishes) {
    return RunSideBySide(context, entries, jobs, observer, wishes);
  });
}

}  // namespace agentbox
