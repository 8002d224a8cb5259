// A run's steps: log, blame, bisect and playback.

#include <csignal>

#include "console.h"
#include "open.h"
#include "step_report.h"
#include "working.h"

namespace abx {
namespace {

using agentbox::Step;

template <typename Item>
std::string JsonLines(const std::vector<Item>& items) {
  std::string out;
  for (const Item& item : items) out += item.ToJson() + '\n';
  return out;
}

Exit SearchLog(const Arguments& arguments, const agentbox::Runs& runs) {
  ABX_LET(const std::vector<Step> steps,
          runs.SearchSteps(arguments.Get("search"), arguments.Get("run")));
  if (steps.empty()) Note("No step has that text.\n");
  if (steps.empty()) return kNegative;
  if (arguments.json()) return Print(JsonLines(steps));
  std::string out;
  for (std::string run; const Step& step : steps) {
    if (std::exchange(run, step.run) != step.run) {
      ABX_LET(const agentbox::RunResult result, runs.Get(run));
      out += Text(out.empty() ? "" : "\n", "Run ", run, ": ", OneLine(result.task, 80), '\n');
    }
    out += StepLines(step);
  }
  return Print(out);
}

Exit Log(const Arguments& arguments) {
  const absl::StatusOr<std::optional<uint64_t>> only = StepOption(arguments, "step");
  if (!only.ok()) return Fail(kUsage, only.status());
  if (const absl::Status given = RefuseEmpty(arguments, {"search", "run"}); !given.ok())
    return Fail(kUsage, given);
  if (*only && arguments.Has("search")) return Fail(kUsage, "give either --step or --search");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  if (arguments.Has("search")) return SearchLog(arguments, runtime.runs());
  ABX_LET(const agentbox::RunResult result, runtime.runs().Get(arguments.Get("run", "last")));
  ABX_LET(const std::vector<Step> steps,
          runtime.runs().Steps(result.id, {.only = *only, .brief = !*only && !arguments.json()}));
  if (steps.empty()) {
    Note(Text("Run ", result.id, " has no steps", result.steps > 0 ? " any more" : "",
              "; `abx show ", result.id, "` has its summary.\n"));
  }
  if (arguments.json()) return Print(JsonLines(steps));
  std::string out;
  for (const Step& step : steps) out += *only ? WholeStep(step) : StepLines(step);
  return Print(out);
}

Exit Blame(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const std::vector<agentbox::BlamedLine> lines,
          runtime.runs().Blame(arguments.Get("run"), arguments.Get("file")));
  if (lines.empty()) Note("The run added or changed no line of it.\n");
  return Print(arguments.json() ? JsonLines(lines) : BlameLines(lines));
}

// Calls `work` with a token that a signal stops. That signal is left in `signal`.
template <typename Work>
auto UntilSignal(int& signal, const Work& work) {
  Signals signals;
  std::stop_source stop;
  signals.Start([&](int got) {
    if (got == SIGWINCH) return;
    signal = got;
    stop.request_stop();
  });
  auto result = work(stop.get_token());
  signals.Stop();
  return result;
}

Exit Bisect(const Arguments& arguments) {
  agentbox::BisectOptions options{.run = arguments.Get("run", "last")};
  if (arguments.Has("verify")) options.checks = arguments.All("verify");
  ABX_LET(options.grants, ReadGrants(arguments));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  int signal = SIGINT;
  const absl::StatusOr<agentbox::Bisection> found = UntilSignal(signal, [&](std::stop_token stop) {
    options.stop = std::move(stop);
    return runtime.runs().Bisect(options, Narrator(arguments, false));
  });
  if (absl::IsCancelled(found.status())) return Fail(128 + signal, found.status());
  ABX_TRY(found.status());
  const std::optional<uint64_t> step = found->step;
  if (arguments.json()) return Print(found->ToJson() + '\n', step ? kSuccess : kNegative);
  if (!step) {
    return Print(Text("The checks ", found->passes ? "pass" : "fail",
                      " at the start, at the end, and at "
                      "each step that was tried; `abx show ",
                      found->id, " --events` has their output.\n"),
                 kNegative);
  }
  ABX_LET(const std::vector<Step> steps, runtime.runs().Steps(found->run, {.only = step}));
  return Print(Text("Step ", *step, found->passes ? " fixed" : " broke", " the checks:\n",
                    StepLines(steps.at(0)), "`abx diff ", found->run, " --step ", *step,
                    "` shows it, and `abx continue ", found->run, " --at ",
                    *step - (found->passes ? 0 : 1), "` goes on from where they passed.\n"));
}

Exit PlayBack(const Arguments& arguments) {
  if (const absl::Status given = RefuseEmpty(arguments, {"run", "signer", "command"}); !given.ok())
    return Fail(kUsage, given);
  agentbox::PlaybackOptions options{.run = arguments.Get("run", "last"),
                                    .signer = arguments.Get("signer"),
                                    .command = arguments.Get("command"),
                                    .args = arguments.rest};
  ABX_LET(options.grants, ReadGrants(arguments));
  ABX_LET(const agentbox::Runtime runtime, OpenForWork(arguments));
  if (std::error_code ignored;
      !runtime.runs().Get(options.run).ok() &&
      (std::filesystem::exists(options.run, ignored) || options.run.ends_with(".json")))
    options.receipt = options.run;
  if (std::error_code ignored;
      std::filesystem::exists(options.receipt, ignored) && options.signer.empty())
    Warn("anyone could have made this receipt; say whose it must be with --signer DID");
  int signal = SIGINT;
  const absl::StatusOr<agentbox::Playback> played = UntilSignal(signal, [&](std::stop_token stop) {
    options.stop = std::move(stop);
    return runtime.runs().PlayBack(options, Narrator(arguments, true));
  });
  if (absl::IsCancelled(played.status())) return Fail(128 + signal, played.status());
  ABX_TRY(played.status());
  const int status = played->same ? kSuccess : kNegative;
  if (arguments.json()) return Print(played->ToJson() + '\n', status);
  std::string out = Text("Playback of run ", played->run, ": ",
                         played->same ? Styled(STDOUT_FILENO, Style::kGood, "the same result")
                                      : Styled(STDOUT_FILENO, Style::kBad, "another result"),
                         ", after ", Counted(played->steps, "step"), ".\n");
  if (const std::optional<uint64_t> step = played->step; step && played->same) {
    out += Text("On the way, the files first differed after step ", *step, ".\n");
  } else if (step) {
    out += Text("Step ", *step, " is the first that differs: ", OneLine(played->why),
                ".\n`abx log ", played->id, "` has the steps as they went this time.\n");
  }
  return Print(out, status);
}

}  // namespace

std::vector<Verb> StepVerbs() {
  using enum Option::Count;
  constexpr Option kQuiet = {"-q,--quiet", "", "Show only the result"};
  return {
      {.name = "log",
       .summary = "Tell a run step by step: what was said, run, changed and refused",
       .example = "abx log last",
       .options = {kRun,
                   {"--step", "N", "Show all of this step"},
                   {"--search", "TEXT",
                    "Show the steps with this text, by default of all of this project's runs"},
                   {"--json", "", "Print one JSON object a line for each step"}},
       .run = Log},
      {.name = "blame",
       .summary = "Give the step and the model's reason for each line that a run changed",
       .example = "abx blame last src/parser.py",
       .options = {{"run", "RUN", "An id, the start of one, a name, or 'last'", kRequired},
                   {"file", "FILE", "A file as the run left it", kRequired},
                   {"--json", "", "Print one JSON object for each line"}},
       .run = Blame},
      {.name = "bisect",
       .summary = "Find the step that broke or fixed a check",
       .example = R"(abx bisect last --verify "make test")",
       .options = WithGrants(
           {kRun,
            {"--verify", "COMMAND", "The check (default: the run's); may be repeated", kMany},
            kQuiet,
            kJson}),
       .run = Bisect},
      {.name = "playback",
       .summary = "Run the same agent against the recorded replies, with no network, key or cost",
       .example = "abx playback last",
       .options = WithGrants(
           {{"run", "RUN", "A run (default: last), or a receipt that was exported with --steps"},
            {"--signer", "DID", "The key that must have signed that receipt"},
            {"--command", "COMMAND", "A shell command to run in place of the agent"},
            kQuiet,
            kJson}),
       .run = PlayBack,
       .rest = Verb::Rest::kAfterDashes,
       .rest_help = "Passed on to the agent"}};
}

}  // namespace abx
