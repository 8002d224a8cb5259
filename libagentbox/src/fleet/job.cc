#include "fleet/job.h"

#include "base/timestamp.h"
#include "project/secrets.h"

namespace agentbox {
namespace {

fs::path JobsOf(const ProjectStore& store) { return store.state.directory() / "jobs"; }

}  // namespace

Json NewJobDocument(const ProjectStore& store, const std::string& id, std::string_view orchestrator,
                    size_t jobs) {
  return Json::Object({{"format", kJobFormat},
                       {"id", id},
                       {"started", FormatTimestamp(absl::Now())},
                       {"project", store.project->root.native()},
                       {"directory", store.project->directory.native()},
                       {"orchestrator", orchestrator},
                       {"jobs", jobs}});
}

absl::StatusOr<JobRecord> JobRecord::Create(const ProjectStore& store, const Json& document) {
  const fs::path directory = JobsOf(store) / document["id"].str();
  ABX_TRY(MakePrivateDirectories(directory / "runs"));
  ABX_TRY(CreateFile(directory / "job.json", document.Canonical(), 0600));
  return JobRecord(directory, document);
}

std::vector<JobRecord> JobRecord::All(const ProjectStore& store, std::string_view prefix) {
  std::vector<JobRecord> jobs;
  for (const std::string& name : NamesIn(JobsOf(store))) {
    if (!name.starts_with(prefix)) continue;
    const fs::path directory = JobsOf(store) / name;
    if (absl::StatusOr<Json> document =
            Json::Parse(ReadFile(directory / "job.json", kMaxJobBytes).value_or(""));
        document.ok())
      jobs.push_back(JobRecord(directory, *std::move(document)));
  }
  std::ranges::sort(jobs, std::greater(),
                    [](const JobRecord& job) { return job.document()["started"].str(); });
  return jobs;
}

absl::StatusOr<JobRecord> JobRecord::Find(const ProjectStore& store, std::string_view job) {
  const std::string wanted = Lower(Trim(job));
  std::vector<JobRecord> jobs = All(store, wanted == "last" ? "" : wanted);
  std::erase_if(jobs, [&](const JobRecord& each) {
    return wanted == "last" ? each.document()["project"].bytes() != store.project->root
                            : wanted.empty();
  });
  if (jobs.empty()) return NotFound("there is no job '", job, "' here; `abx job list` shows them");
  if (jobs.size() > 1 && wanted != "last")
    return NotFound("'", job, "' starts ", jobs.size(), " jobs' ids; give more of it");
  return std::move(jobs[0]);
}

absl::StatusOr<UniqueFd> JobRecord::Lock() const {
  // Describe holds it for a moment. A wait that blocks would leave a thread behind at each try.
  const Deadline deadline = Deadline::After(absl::Milliseconds(200));
  do {
    if (absl::StatusOr<UniqueFd> lock = TryLockFile(File("lock")); !lock.ok() || *lock) return lock;
  } while (deadline.Pause(absl::Milliseconds(20)));
  return Unready("another process is waiting for job ", id());
}

absl::Status JobRecord::NoteRun(size_t task, const std::string& run) const {
  return ReplaceFile(File(Cat("runs/", task)), run, 0600);
}

std::optional<RunResult> JobRecord::ResultOf(const RunStore& runs, size_t task) const {
  const absl::StatusOr<std::string> id = ReadFile(File(Cat("runs/", task)), 64);
  absl::StatusOr<RunResult> run = id.ok() ? runs.Get(*id) : id.status();
  using enum RunStatus;
  if (!run.ok() || Has(std::array{kCancelled, kInterrupted, kRunning}, run->status))
    return std::nullopt;
  return *std::move(run);
}

std::vector<size_t> JobRecord::Missing(const RunStore& runs) const {
  std::vector<size_t> missing;
  for (size_t task = 0; task < tasks().size(); ++task) {
    if (!ResultOf(runs, task)) missing.push_back(task);
  }
  return missing;
}

std::vector<RunResult> JobRecord::Results(const RunStore& runs) const {
  std::vector<RunResult> results;
  for (size_t task = 0; task < tasks().size(); ++task) {
    if (std::optional<RunResult> result = ResultOf(runs, task))
      results.push_back(*std::move(result));
  }
  return results;
}

JobInfo JobRecord::Describe(const RunStore& runs) const {
  JobInfo info{.id = id(),
               .orchestrator = Cat(orchestrator()),
               .status = "done",
               .started = ParseTimestamp(document_["started"].str()).value_or(absl::Time()),
               .project = document_["project"].bytes(),
               .tasks = tasks().size()};
  for (const RunResult& result : Results(runs)) info.runs.push_back(result.id);
  if (info.runs.size() == info.tasks) return info;
  const absl::StatusOr<UniqueFd> lock = TryLockFile(File("lock"));
  info.status = lock.ok() && !*lock ? "running" : "unattended";
  if (cancelled()) info.status = "cancelled";
  return info;
}

std::string JobInfo::ToJson() const {
  return Json::Object({{"id", id},
                       {"orchestrator", orchestrator},
                       {"status", status},
                       {"started", FormatTimestamp(started)},
                       {"project", project.native()},
                       {"tasks", tasks},
                       {"runs", runs}})
      .Canonical();
}

absl::StatusOr<Redactor> JobRedactor(const ProjectStore& store) {
  RedactorOptions options = store.project->manifest.redaction;
  options.secrets = KnownSecrets(store.project->manifest, store.state);
  return Redactor::Create(options);
}

absl::StatusOr<Json> TaskToJson(const RunOptions& task, const Redactor& redactor) {
  const Grants& grants = task.grants;
  if (task.origin.dirty || !task.origin.include.empty() || !task.origin.filters.empty())
    return Unready("it needs files that are not committed; commit them");
  Strings texts = task.checks.value_or(Strings());
  Extend(texts, {task.task, task.command, Join(task.args, " ")});
  for (const auto& [name, value] : grants.env) texts.push_back(Cat(name, '=', value));
  if (!grants.secrets.empty() || !std::ranges::all_of(texts, std::bind_front(Survives, redactor))) {
    return Unready(
        "it holds a secret or personal data, which cannot be written into a job; "
        "name a secret under [secrets], or let other text through with redaction.keep");
  }
  RunOptions written = task;
  for (std::string& path : written.grants.read_only) path = ResolveExisting(ExpandHome(path));
  for (std::string& path : written.with) path = ResolveExisting(ExpandHome(path));
  return OptionsToJson(written);
}

RunOptions WithAgent(RunOptions task, std::string_view agent) {
  task.agent = agent.substr(0, agent.find(':'));
  if (task.agent != agent) task.model = agent.substr(task.agent.size() + 1);
  return task;
}

}  // namespace agentbox
