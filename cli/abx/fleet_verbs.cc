#include "agentbox/compare.h"
#include "agentbox/fleet.h"
#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "working.h"

namespace abx {
namespace {

Exit ListJobs(const Arguments& arguments, const agentbox::Runs& runs) {
  ABX_LET(const std::vector<agentbox::JobInfo> jobs, runs.Jobs());
  std::vector<std::string> rows;
  for (const agentbox::JobInfo& job : jobs) {
    rows.push_back(
        arguments.json()
            ? job.ToJson()
            : Text(Padded(job.id, 14), Padded(job.orchestrator, 12), Padded(job.status, 12),
                   Padded(Text(job.runs.size(), '/', job.tasks), 11),
                   absl::FormatTime("%Y-%m-%d %H:%M  ", job.started, absl::LocalTimeZone()),
                   OneLine(job.project.native()), '\n'));
  }
  if (arguments.json()) return Print(JsonArray(rows));
  if (rows.empty()) {
    Note("There are no jobs yet; `abx run --tasks FILE` starts one.\n");
    return kSuccess;
  }
  return Print(Text(Padded("JOB", 14), Padded("WHERE", 12), Padded("STATUS", 12),
                    Padded("DONE", 11), Padded("STARTED", 18), "PROJECT\n", Joined(rows, "")));
}

Exit ShowJob(const Arguments& arguments, const agentbox::Runs& runs, const std::string& job) {
  ABX_LET(const std::vector<agentbox::RunResult> results, runs.JobResults(job));
  std::vector<std::string> rows;
  for (const agentbox::RunResult& result : results) rows.push_back(result.ToJson());
  return Print(arguments.json() ? JsonArray(rows)
                                : agentbox::CompareRuns(results, agentbox::TableFormat::kText));
}

Exit RunJob(const Arguments& arguments) {
  const std::string action = arguments.Get("action", "list");
  const std::string job = arguments.Get("job", "last");
  if (action != "list" && action != "show" && action != "resume" && action != "cancel")
    return Fail(kUsage,
                "use `abx job` with one of: list | show [JOB] | resume [JOB] | cancel [JOB]");
  ABX_LET(const agentbox::Runtime runtime,
          action == "resume" ? OpenForWork(arguments) : OpenRuntime(arguments));
  if (action == "list") return ListJobs(arguments, runtime.runs());
  if (action == "show") return ShowJob(arguments, runtime.runs(), job);
  if (action == "cancel") {
    ABX_LET(const bool cancelled, runtime.runs().CancelJob(job));
    return cancelled ? kSuccess : Fail(kNegative, "that job is done already");
  }
  Signals signals;
  ABX_LET(const agentbox::Batch batch, runtime.runs().ResumeJob(job, Narrator(arguments, false)));
  return AwaitJob(arguments, runtime.runs(), batch, signals, /*all_must_pass=*/true);
}

Exit RunWork(const Arguments& arguments) {
  if (arguments.Has("make-key")) {
    ABX_LET(const std::string did, agentbox::MakeWorkerKey(arguments.Get("make-key")));
    return Print(arguments.json() ? JsonObject({{"did", agentbox::QuoteJson(did)}}) : did + '\n');
  }
  if (!arguments.Has("bundle") || !arguments.Has("owner"))
    return Fail(kUsage, "give a job's BUNDLE and its --owner, or --make-key DIR");
  agentbox::WorkOptions options{.job = arguments.Get("bundle"), .owner = arguments.Get("owner")};
  if (arguments.Has("only")) {
    const std::optional<std::vector<uint64_t>> tasks = ParseNumbers(arguments.Get("only"));
    if (!tasks) return Fail(kUsage, "--only takes numbers such as 0,4,9");
    options.tasks = *tasks;
  }
  if (arguments.Has("index")) {
    ABX_LET(options.index, NumberOption(arguments, "index", 0));
  }
  MakeRoomForBoxes();
  Signals signals;
  int cancelled_by = 0;
  ABX_LET(const agentbox::Batch batch, agentbox::Work(options, Narrator(arguments, false)));
  ABX_LET(const std::vector<agentbox::RunResult> results, Await(batch, signals, cancelled_by));
  // To a scheduler, a run that failed its checks is work well done.
  return Print(arguments.json() && !results.empty() ? results[0].ToJson() + '\n' : "");
}

}  // namespace

std::vector<Verb> FleetVerbs() {
  return {
      {.name = "job",
       .summary = "List, resume or cancel the jobs of `run --tasks` and of a cluster",
       .example = "abx job resume last",
       .options = {{"action", "ACTION", "list | show [JOB] | resume [JOB] | cancel [JOB]"},
                   {"job", "JOB", "An id, the start of one, or 'last' (the default)"},
                   {"-q,--quiet", "", "Show only the summary"},
                   kTrust,
                   kJson},
       .run = RunJob},
      {.name = "work",
       .summary = "On a cluster's node: run one task of a job under the workers' key",
       .example = "abx work --make-key /shared/secrets",
       .options = {{"bundle", "BUNDLE", "The job's directory"},
                   {"--owner", "DID", "The key that must have signed it"},
                   {"--only", "N,N", "The tasks that the index chooses among (default: all)"},
                   {"--index", "N", "From 0 (default: the scheduler's)"},
                   {"--make-key", "DIR", "Make the workers' key there instead, and print its DID"},
                   {"-q,--quiet", "", "Show no progress"},
                   kJson},
       .run = RunWork}};
}

}  // namespace abx
