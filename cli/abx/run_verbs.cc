// Work on a disposable copy.

#include <algorithm>

#include "agentbox/acp.h"
#include "agentbox/compare.h"
#include "agentbox/fleet.h"
#include "agentbox/text.h"
#include "console.h"
#include "following.h"
#include "open.h"
#include "report.h"
#include "working.h"

namespace abx {
namespace {

using agentbox::RunOptions;
using agentbox::RunResult;
using agentbox::TableFormat;
using enum Option::Count;

// The options of whatever starts an agent.
std::vector<Option> WithAgentOptions(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--verify", "COMMAND", "A check that must pass on the patch; may be repeated", kMany},
       {"--model", "NAME", "The model that the agent should use"},
       {"--provider", "NAME", "Where that model is served, such as deepseek"},
       {"--command", "COMMAND", "A shell command to run as the agent; {task} is the task"},
       {"--max-tokens", "N", "Stop the agent once it has spent this many tokens"},
       {"--baseline", "", "First run the checks without the patch"},
       {"--include", "PATTERN", "Also copy the ignored files that match; may be repeated", kMany},
       {"--filter", "NAME", "Let the agent see what this git filter decrypts; may be repeated",
        kMany},
       {"--with", "PATH", "Also work on this repository, with a patch of its own; may be repeated",
        kMany}});
  return WithGrants(std::move(options));
}

// Those of a run, and of a replay that changes something.
std::vector<Option> WithRunOptions(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--task", "TEXT", "What the agent should do"},
                  {"--task-file", "FILE", "Read the task from this file; - is standard input"},
                  {"--keep-worktree", "", "Keep the workspace afterwards"},
                  {"-q,--quiet", "", "Show only the summary"},
                  kJson});
  return WithAgentOptions(std::move(options));
}

constexpr Option kJobs = {"-j,--jobs", "N",
                          "How many runs go at once (default: 4, or all on a cluster)"};
constexpr Option kBase = {"--base", "REV", "Start from this commit in place of HEAD"};
constexpr Option kDirty = {"--dirty", "", "Start from your uncommitted changes too"};
constexpr Option kClean = {"--clean", "", "Bring none of your own settings for the agent"};
constexpr Option kRetries = {
    "--retries", "N", "Hand a failed check's output back to the agent, up to this many times"};
constexpr Option kName = {"--name", "NAME", "A name that works wherever an id does"};
constexpr Option kDetach = {"-d,--detach", "", "Print the run's id, and leave it to go on"};

absl::StatusOr<uint64_t> CountOption(const Arguments& arguments, const std::string& key,
                                     uint64_t otherwise) {
  ABX_LET(const uint64_t count, NumberOption(arguments, key, otherwise));
  if (count > 0 || !arguments.Has(key)) return count;
  return absl::InvalidArgumentError(Text("--", key, " must be at least 1"));
}

// An option's flag is its name with hyphens, but for these.
std::string FlagFor(std::string name) {
  const std::map<std::string, std::string> others = {{"checks", "verify"},
                                                     {"filters", "filter"},
                                                     {"keep_workspace", "keep-worktree"},
                                                     {"detachable", "detach"}};
  if (others.contains(name)) return others.at(name);
  std::ranges::replace(name, '_', '-');
  return name;
}

// Options of other types are grants, which ReadGrants reads.
template <typename T>
absl::Status ReadOption(const Arguments& arguments, const std::string& key, T& value) {
  if constexpr (std::same_as<T, bool>) {
    value = true;
  } else if constexpr (std::same_as<T, std::string>) {
    value = arguments.Get(key);
  } else if constexpr (std::same_as<T, std::optional<uint64_t>>) {
    if (key == "at") {
      ABX_LET(value, StepOption(arguments, key));
    } else {
      ABX_LET(value, CountOption(arguments, key, 0));
    }
  } else if constexpr (std::same_as<T, uint64_t>) {
    ABX_LET(value, NumberOption(arguments, key, 0));
  } else if constexpr (requires { value = arguments.All(key); }) {
    value = arguments.All(key);
  }
  return absl::OkStatus();
}

struct Request {
  RunOptions options;
  size_t count = 1;
  size_t jobs = 0;
};

// An error is one of usage.
absl::StatusOr<Request> ReadRequest(const Arguments& arguments, const std::string& count) {
  if (arguments.Has("task") && arguments.Has("task-file"))
    return absl::InvalidArgumentError("give either --task TEXT or --task-file FILE");
  ABX_TRY(RefuseEmpty(arguments, {"base", "from", "provider", "onto", "name", "with"}));
  Request request{.options = {.args = arguments.rest}};
  RunOptions& options = request.options;
  absl::Status status;
  agentbox::ForEachRunOption(options, [&](const char* name, auto& value, agentbox::OptionLife) {
    if (const std::string key = FlagFor(name); arguments.Has(key))
      status.Update(ReadOption(arguments, key, value));
  });
  ABX_TRY(status);
  ABX_LET(options.grants, ReadGrants(arguments));
  ABX_LET(request.count, CountOption(arguments, count, 1));
  ABX_LET(request.jobs, CountOption(arguments, "jobs", 0));
  return request;
}

absl::Status ReadTaskFile(const Arguments& arguments, RunOptions& options) {
  if (!arguments.Has("task-file")) return absl::OkStatus();
  const std::string file = arguments.Get("task-file");
  ABX_LET(options.task, agentbox::ReadTextFile(file == "-" ? "/dev/stdin" : file, 200002));
  return absl::OkStatus();
}

Exit RunBestOf(const Arguments& arguments, const agentbox::Runs& runs, const Request& request) {
  Signals signals;
  int cancelled_by = SIGINT;
  ABX_LET(const agentbox::Batch batch,
          runs.BestOf(request.options, request.count, request.jobs, Narrator(arguments, false)));
  const absl::StatusOr<std::vector<RunResult>> results = Await(batch, signals, cancelled_by);
  if (!results.ok()) return Fail(kRefused, results.status());
  if (results->empty()) return 128 + cancelled_by;
  Note(agentbox::CompareRuns(*results, TableFormat::kText) + "\nThe best of them:\n");
  return Report(arguments, (*results)[agentbox::BestRun(*results)], cancelled_by);
}

Exit RunTasks(const Arguments& arguments, const Request& request) {
  if (arguments.Has("task") || arguments.Has("task-file") || arguments.Has("best-of"))
    return Fail(kUsage, "--tasks goes with none of --task, --task-file and --best-of");
  const std::string file = arguments.Get("tasks");
  ABX_LET(const std::string text,
          agentbox::ReadBinaryFile(file == "-" ? "/dev/stdin" : file, agentbox::kMaxTaskFileBytes));
  const absl::StatusOr<std::vector<RunOptions>> tasks = agentbox::ParseTasks(text, request.options);
  if (!tasks.ok()) return Fail(kRefused, Text(file, ": ", tasks.status().message()));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  Signals signals;
  ABX_LET(const agentbox::Batch batch,
          runtime.runs().StartAll(*tasks, request.jobs, Narrator(arguments, false)));
  return AwaitJob(arguments, runtime.runs(), batch, signals, /*all_must_pass=*/true);
}

// An error is one of usage.
absl::Status CheckOneAgent(const RunOptions& options) {
  if (options.agent.find_first_of(",:") == std::string::npos) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "one run takes one agent, and its model with --model; for several, use --tasks or "
      "`abx replay --agents`");
}

bool HasTask(const Arguments& arguments) {
  return arguments.Has("task") || arguments.Has("task-file");
}

Exit RunOne(const Arguments& arguments, const agentbox::Runtime& runtime, RunOptions options) {
  Signals signals;
  if (arguments.Has("detach")) {
    ABX_LET(const agentbox::Run run, runtime.runs().Start(options));
    ABX_TRY(run.Detach());
    ABX_LET(const RunResult result, run.Wait());
    return Report(arguments, result, SIGINT);
  }
  // A terminal may be closed, and the work must not end with it.
  options.detachable = IsTerminal(STDIN_FILENO) || IsTerminal(STDERR_FILENO);
  if (options.terminal) options.input_fd = STDIN_FILENO;
  Stage stage(arguments);
  ABX_LET(const agentbox::Run run, runtime.runs().Start(options, stage.Observer()));
  return Follow(arguments, runtime, run, stage, signals, /*ours=*/true);
}

Exit RunAgent(const Arguments& arguments) {
  absl::StatusOr<Request> request = ReadRequest(arguments, "best-of");
  if (!request.ok()) return Fail(kUsage, request.status());
  if (arguments.Has("tasks")) return RunTasks(arguments, *request);
  RunOptions& options = request->options;
  if (!arguments.Has("agent") && !arguments.Has("from"))
    return Fail(kUsage, "AGENT is missing; name one, or `custom` to run a --command");
  if (const absl::Status one = CheckOneAgent(options); !one.ok()) return Fail(kUsage, one);
  if (!HasTask(arguments) && !arguments.Has("from")) {
    options.terminal = OwnTerminal();
    if (!options.terminal && arguments.Has("detach")) options.terminal.emplace();
    if (!options.terminal)
      return Fail(kUsage, "give either --task TEXT or --task-file FILE, or run this on a terminal");
  }
  ABX_TRY(ReadTaskFile(arguments, options));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  return request->count > 1 ? RunBestOf(arguments, runtime.runs(), *request)
                            : RunOne(arguments, runtime, options);
}

Exit Continue(const Arguments& arguments) {
  absl::StatusOr<Request> request = ReadRequest(arguments, "best-of");
  if (!request.ok()) return Fail(kUsage, request.status());
  RunOptions& options = request->options;
  for (const absl::Status& usage :
       {CheckOneAgent(options), RefuseEmpty(arguments, {"run", "agent", "task"})}) {
    if (!usage.ok()) return Fail(kUsage, usage);
  }
  options.resume = arguments.Get("run", "last");
  if (!HasTask(arguments) && !arguments.Has("retries")) options.terminal = OwnTerminal();
  ABX_TRY(ReadTaskFile(arguments, options));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  return RunOne(arguments, runtime, options);
}

Exit ServeEditor(const Arguments& arguments) {
  const absl::StatusOr<Request> request = ReadRequest(arguments, "best-of");
  if (!request.ok()) return Fail(kUsage, request.status());
  if (const absl::Status one = CheckOneAgent(request->options); !one.ok()) return Fail(kUsage, one);
  MakeRoomForBoxes();
  Signals signals;
  std::stop_source stop;
  signals.Start([&stop](int signal) {
    if (signal != SIGWINCH) stop.request_stop();
  });
  const absl::Status served = agentbox::ServeAcp(
      {.runtime = RuntimeOptionsOf(arguments), .run = request->options, .stop = stop.get_token()});
  signals.Stop();
  ABX_TRY(served);
  return kSuccess;
}

Exit Replay(const Arguments& arguments) {
  absl::StatusOr<Request> request = ReadRequest(arguments, "repeat");
  if (!request.ok()) return Fail(kUsage, request.status());
  ABX_TRY(ReadTaskFile(arguments, request->options));
  agentbox::ReplayOptions options{.run = arguments.Get("run", "last"),
                                  .repeat = request->count,
                                  .jobs = request->jobs,
                                  .changes = request->options};
  for (const std::string& list : arguments.All("agents")) {
    for (size_t at = 0; (at = list.find_first_not_of(", ", at)) != std::string::npos;)
      at += options.agents.emplace_back(list.substr(at, list.find_first_of(", ", at) - at)).size();
  }
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  Signals signals;
  ABX_LET(const agentbox::Batch batch, runtime.runs().Replay(options, Narrator(arguments, false)));
  return AwaitJob(arguments, runtime.runs(), batch, signals, /*all_must_pass=*/false);
}

}  // namespace

std::vector<Verb> RunVerbs() {
  return {
      {.name = "run",
       .summary = "Run an agent on a copy of the repository, then check its patch",
       .example = R"(abx run codex --task "Fix the parser" --verify "make test")",
       .options = WithRunOptions(
           {{"agent", "AGENT",
             "codex, claude, opencode, gemini, hermes, custom, or one from the manifest. With no "
             "task, it opens on your terminal."},
            kName,
            kDetach,
            kClean,
            kRetries,
            kBase,
            kDirty,
            kJobs,
            {"--from", "RUN", "Go on from that run's patch, with its failed checks' output"},
            {"--best-of", "N", "Try this many times, and pick the best"},
            {"--tasks", "FILE",
             "Run each row of this CSV or JSON Lines file; AGENT may then be a list"}}),
       .run = RunAgent,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"},
      {.name = "continue",
       .summary = "Go on with a run's workspace and its agent's conversation",
       .example = R"(abx continue --task "Now add a test")",
       .options = WithRunOptions(
           {kRun,
            {"--agent", "AGENT", "Have another agent take over, with the task and a summary"},
            {"--at", "N", "Go on from the files and the conversation after this step"},
            {"--onto", "REV", "First move the work to this commit"},
            kName,
            kDetach,
            kClean,
            kRetries}),
       .run = Continue,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"},
      {.name = "acp",
       .summary = "Let an editor drive a boxed agent, over the Agent Client Protocol on stdio",
       .example = "abx acp claude",
       .options = WithAgentOptions(
           {{"agent", "AGENT", "As for `abx run`", kRequired}, kClean, kRetries, kBase, kDirty}),
       .run = ServeEditor,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"},
      {.name = "replay",
       .summary = "Run an earlier run's task again with other agents, and compare them",
       .example = "abx replay last --agents codex,claude:opus --repeat 3",
       .options = WithRunOptions(
           {kRun,
            {"--agents", "A,B", "Each is AGENT or AGENT:MODEL (default: the run's own)", kMany},
            {"--repeat", "N", "How often each one runs"},
            kJobs}),
       .run = Replay,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"}};
}

}  // namespace abx
