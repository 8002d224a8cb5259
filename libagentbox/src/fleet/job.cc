#include "fleet/job.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/timestamp.h"
#include "base/trees.h"
#include "run/records.h"

namespace agentbox {
namespace {

fs::path JobsOf(const Runs::Context& context) { return context.state.directory() / "jobs"; }

}  // namespace

Json NewJobDocument(const Runs::Context& context, const std::string& id,
                    std::string_view orchestrator, size_t jobs) {
  return Json::Object({{"format", kJobFormat},
                       {"id", id},
                       {"started", FormatTimestamp(absl::Now())},
                       {"project", context.project.root.native()},
                       {"directory", context.project.directory.native()},
                       {"orchestrator", orchestrator},
                       {"jobs", jobs}});
}

absl::StatusOr<JobRecord> JobRecord::Create(const Runs::Context& context, const Json& document) {
  const fs::path directory = JobsOf(context) / document["id"].str();
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory / "runs"));
  ABX_RETURN_IF_ERROR(CreateFile(directory / "job.json", document.Canonical(), 0600));
  return JobRecord(directory, document);
}

std::vector<JobRecord> JobRecord::All(const Runs::Context& context, std::string_view prefix) {
  std::vector<JobRecord> jobs;
  for (const std::string& name :
       ListDirectory(AT_FDCWD, JobsOf(context)).value_or(std::vector<std::string>())) {
    if (!name.starts_with(prefix)) continue;
    const fs::path directory = JobsOf(context) / name;
    if (absl::StatusOr<Json> document =
            Json::Parse(ReadFile(directory / "job.json", kMaxJobBytes).value_or(""));
        document.ok())
      jobs.push_back(JobRecord(directory, *std::move(document)));
  }
  std::ranges::sort(jobs, std::greater(),
                    [](const JobRecord& job) { return job.document()["started"].str(); });
  return jobs;
}

absl::StatusOr<JobRecord> JobRecord::Find(const Runs::Context& context, std::string_view job) {
  const std::string wanted = Lower(Trim(job));
  std::vector<JobRecord> jobs = All(context, wanted == "last" ? "" : wanted);
  std::erase_if(jobs, [&](const JobRecord& each) {
    return wanted == "last" ? each.document()["project"].bytes() != context.project.root
                            : wanted.empty();
  });
  if (jobs.empty()) return NotFound("there is no job '", job, "' here; `abx job list` shows them");
  if (jobs.size() > 1 && wanted != "last")
    return NotFound("'", job, "' starts ", jobs.size(), " jobs' ids; give more of it");
  return std::move(jobs[0]);
}

absl::StatusOr<UniqueFd> JobRecord::Lock() const {
  // Describe holds it for a moment.
  for (int tries = 0; tries < 10; ++tries, absl::SleepFor(absl::Milliseconds(20))) {
    ABX_ASSIGN_OR_RETURN(UniqueFd lock, TryLockFile(File("lock")));
    if (lock) return lock;
  }
  return Unready("another process is waiting for job ", id());
}

absl::Status JobRecord::NoteRun(size_t task, const std::string& run) const {
  return ReplaceFile(File(Cat("runs/", task)), run, 0600);
}

std::optional<RunResult> JobRecord::ResultOf(const Runs::Context& context, size_t task) const {
  const absl::StatusOr<std::string> id = ReadFile(File(Cat("runs/", task)), 64);
  absl::StatusOr<RunResult> run = id.ok() ? LoadRun(context, *id) : id.status();
  using enum RunStatus;
  if (!run.ok() || Has(std::array{kCancelled, kInterrupted, kRunning}, run->status))
    return std::nullopt;
  return *std::move(run);
}

std::vector<size_t> JobRecord::Missing(const Runs::Context& context) const {
  std::vector<size_t> missing;
  for (size_t task = 0; task < tasks().size(); ++task) {
    if (!ResultOf(context, task)) missing.push_back(task);
  }
  return missing;
}

std::vector<RunResult> JobRecord::Results(const Runs::Context& context) const {
  std::vector<RunResult> results;
  for (size_t task = 0; task < tasks().size(); ++task) {
    if (std::optional<RunResult> result = ResultOf(context, task))
      results.push_back(*std::move(result));
  }
  return results;
}

JobInfo JobRecord::Describe(const Runs::Context& context) const {
  JobInfo info{.id = id(),
               .orchestrator = document_["orchestrator"].bytes(),
               .status = "done",
               .started = ParseTimestamp(document_["started"].str()).value_or(absl::Time()),
               .project = document_["project"].bytes(),
               .tasks = tasks().size()};
  for (const RunResult& result : Results(context)) info.runs.push_back(result.id);
  if (info.runs.size() == info.tasks) return info;
  const absl::StatusOr<UniqueFd> lock = TryLockFile(File("lock"));
  info.status = lock.ok() && !*lock ? "running" : "unattended";
  if (Exists(File("cancelled"))) info.status = "cancelled";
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

absl::StatusOr<Json> TaskToJson(const RunOptions& task, const Redactor& redactor) {
  const Grants& grants = task.grants;
  if (task.origin.dirty || !task.origin.include.empty() || !task.origin.filters.empty())
    return Unready("it needs files that are not committed; commit them");
  std::vector<std::string> texts = task.checks.value_or(std::vector<std::string>());
  texts.insert(texts.end(), {task.task, task.command, Join(task.args, " ")});
  Json env = Json::Object();
  for (const auto& [name, value] : grants.env) {
    env.Set(name, value);
    texts.push_back(Cat(name, '=', value));
  }
  if (!grants.secrets.empty() || !std::ranges::all_of(texts, std::bind_front(Survives, redactor))) {
    return Unready(
        "it holds a secret or personal data, which cannot be written into a job; "
        "name a secret under [secrets], or let other text through with redaction.keep");
  }
  std::vector<std::string> read_only;
  for (const std::string& path : grants.read_only)
    read_only.push_back(ResolveExisting(ExpandHome(path)));
  return Json::Object(
      {{"agent", task.agent},
       {"task", task.task},
       {"checks", task.checks},
       {"model", task.model},
       {"command", task.command},
       {"args", task.args},
       {"allow", grants.allow},
       {"read_only", read_only},
       {"env", env},
       {"timeout", absl::ToDoubleSeconds(grants.timeout.value_or(absl::InfiniteDuration()))},
       {"provider", task.provider},
       {"max_tokens", task.max_tokens},
       {"base", task.origin.base},
       {"baseline", task.baseline},
       {"replay", task.replay},
       {"from", task.from}});
}

RunOptions WithAgent(RunOptions task, std::string_view agent) {
  task.agent = agent.substr(0, agent.find(':'));
  if (task.agent != agent) task.model = agent.substr(task.agent.size() + 1);
  return task;
}

RunOptions TaskFrom(const Json& task) {
  RunOptions options{
      .agent = task["agent"].bytes(),
      .task = task["task"].bytes(),
      .model = task["model"].bytes(),
      .command = task["command"].bytes(),
      .args = task["args"].strings(),
      .grants = {.allow = task["allow"].strings(), .read_only = task["read_only"].strings()},
      .provider = task["provider"].bytes(),
      .max_tokens = task["max_tokens"].count(),
      .origin = {.base = task["base"].bytes()},
      .baseline = task["baseline"].is_true(),
      .replay = task["replay"].bytes(),
      .from = task["from"].bytes()};
  if (task["checks"].is_array()) options.checks = task["checks"].strings();
  for (const auto& [name, value] : task["env"].members()) options.grants.env[name] = value.bytes();
  if (const std::optional<double> seconds = task["timeout"].number())
    options.grants.timeout = absl::Seconds(*seconds);
  return options;
}

}  // namespace agentbox
