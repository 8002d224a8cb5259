// Work on a disposable copy.

#include <algorithm>

#include "agentbox/compare.h"
#include "agentbox/fleet.h"
#include "agentbox/text.h"
#include "cards.h"
#include "console.h"
#include "open.h"
#include "report.h"
#include "working.h"

namespace abx {
namespace {

using agentbox::RunOptions;
using agentbox::RunResult;
using agentbox::TableFormat;
using enum Option::Count;

// The options of a run, and of a replay that changes something.
std::vector<Option> WithRunOptions(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--task", "TEXT", "What the agent should do"},
       {"--task-file", "FILE", "Read the task from this file; - is standard input"},
       {"--verify", "COMMAND", "A check that must pass on the patch; may be repeated", kMany},
       {"--model", "NAME", "The model that the agent should use"},
       {"--provider", "NAME", "Where that model is served, such as deepseek"},
       {"--command", "COMMAND", "A shell command to run as the agent; {task} is the task"},
       {"--max-tokens", "N", "Stop the agent once it has spent this many tokens"},
       {"--baseline", "", "First run the checks without the patch"},
       {"--include", "PATTERN", "Also copy the ignored files that match; may be repeated", kMany},
       {"--filter", "NAME", "Let the agent see what this git filter decrypts; may be repeated",
        kMany},
       {"--keep-worktree", "", "Keep the workspace afterwards"},
       {"-j,--jobs", "N", "How many runs go at once (default: 4, or all on a cluster)"},
       {"-q,--quiet", "", "Show only the summary"},
       kJson});
  return WithGrants(std::move(options));
}

absl::StatusOr<uint64_t> CountOption(const Arguments& arguments, const std::string& key,
                                     uint64_t otherwise) {
  ABX_LET(const uint64_t count, NumberOption(arguments, key, otherwise));
  if (count > 0 || !arguments.Has(key)) return count;
  return absl::InvalidArgumentError(Text("--", key, " must be at least 1"));
}

// An option's flag is its name with hyphens, but for these.
std::string FlagFor(std::string name) {
  const std::map<std::string, std::string> others = {
      {"checks", "verify"}, {"filters", "filter"}, {"keep_workspace", "keep-worktree"}};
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
    ABX_LET(value, CountOption(arguments, key, 0));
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
  ABX_TRY(RefuseEmpty(arguments, {"base", "from", "provider"}));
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

Exit Report(const Arguments& arguments, const RunResult& result, int cancelled_by) {
  return Print(arguments.json() ? result.ToJson() + '\n'
                                : Summary(STDOUT_FILENO, result, /*with_task=*/false),
               ExitStatusOf(result.status, cancelled_by));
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

Exit RunAgent(const Arguments& arguments) {
  absl::StatusOr<Request> request = ReadRequest(arguments, "best-of");
  if (!request.ok()) return Fail(kUsage, request.status());
  if (arguments.Has("tasks")) return RunTasks(arguments, *request);
  RunOptions& options = request->options;
  if (!arguments.Has("agent") && !arguments.Has("from"))
    return Fail(kUsage, "AGENT is missing; name one, or `custom` to run a --command");
  if (options.agent.find_first_of(",:") != std::string::npos)
    return Fail(kUsage,
                "one run takes one agent, and its model with --model; for several, use --tasks or "
                "`abx replay --agents`");
  if (!arguments.Has("task") && !arguments.Has("task-file") && !arguments.Has("from")) {
    options.terminal = OwnTerminal();
    options.input_fd = STDIN_FILENO;
    if (!options.terminal)
      return Fail(kUsage, "give either --task TEXT or --task-file FILE, or run this on a terminal");
  }
  ABX_TRY(ReadTaskFile(arguments, options));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  if (request->count > 1) return RunBestOf(arguments, runtime.runs(), *request);

  agentbox::RunObserver observer = Narrator(arguments, /*output=*/true);
  // The terminal is the agent's only while the agent runs.
  std::optional<TerminalMode> raw;
  if (options.terminal) {
    observer.on_output = [&raw, usual = observer.on_output](agentbox::Channel channel,
                                                            std::string_view text) {
      if (raw) Write(STDOUT_FILENO, text).IgnoreError();
      if (!raw && usual) usual(channel, text);
    };
    observer.on_progress = [&raw,
                            usual = observer.on_progress](const agentbox::Progress& progress) {
      using enum agentbox::Progress::Kind;
      if (progress.kind == kPhase) raw.reset();
      if (!raw && usual) usual(progress);
      if (progress.kind == kAgent) raw.emplace(TerminalMode::Kind::kRaw);
    };
  }
  Signals signals;
  int cancelled_by = SIGINT;
  ABX_LET(const agentbox::Run run, runtime.runs().Start(options, observer));
  std::optional<Interviewer> person;
  if (!options.terminal)
    person.emplace(runtime.inbox(),
                   [&run](const agentbox::Card& card) { return card.run == run.id(); });
  const absl::StatusOr<RunResult> result = Await(run, signals, cancelled_by);
  person.reset();
  raw.reset();
  return result.ok() ? Report(arguments, *result, cancelled_by) : Fail(kRefused, result.status());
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
            {"--base", "REV", "Start from this commit in place of HEAD"},
            {"--dirty", "", "Start from your uncommitted changes too"},
            {"--from", "RUN", "Go on from that run's patch, with its failed checks' output"},
            {"--best-of", "N", "Try this many times, and pick the best"},
            {"--tasks", "FILE",
             "Run each row of this CSV or JSON Lines file; AGENT may then be a list"}}),
       .run = RunAgent,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"},
      {.name = "replay",
       .summary = "Run an earlier run's task again with other agents, and compare them",
       .example = "abx replay last --agents codex,claude:opus --repeat 3",
       .options = WithRunOptions(
           {kRun,
            {"--agents", "A,B", "Each is AGENT or AGENT:MODEL (default: the run's own)", kMany},
            {"--repeat", "N", "How often each one runs"}}),
       .run = Replay,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"}};
}

}  // namespace abx
