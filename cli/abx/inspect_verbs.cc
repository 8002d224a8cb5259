#include <unistd.h>

#include "agentbox/compare.h"
#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "report.h"

namespace abx {
namespace {

using agentbox::RunResult;

std::string Activity(const RunResult& result) {
  constexpr size_t kWidth = 13;
  if (result.status != agentbox::RunStatus::kRunning)
    return StatusWord(STDOUT_FILENO, result.status, kWidth);
  return Styled(STDOUT_FILENO, result.waiting ? Style::kWarn : Style::kBold,
                Padded(result.waiting ? "waiting" : "working", kWidth));
}

Exit List(const Arguments& arguments) {
  const absl::StatusOr<uint64_t> limit = NumberOption(arguments, "limit", 0);
  if (!limit.ok()) return Fail(kUsage, "--limit takes a number, such as 20");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  const agentbox::RunQuery query{.text = arguments.Get("search"),
                                 .status = arguments.Get("status"),
                                 .project = arguments.Has("here") ? runtime.project().root : "",
                                 .limit = *limit};
  ABX_LET(const agentbox::FoundRuns found, runtime.runs().Search(query));
  std::vector<std::string> rows;
  for (const RunResult& result : found.runs) {
    rows.push_back(
        arguments.json()
            ? result.ToJson()
            : Text(Padded(result.id, 14),
                   absl::FormatTime("%Y-%m-%d %H:%M  ", result.started, absl::LocalTimeZone()),
                   Activity(result),
                   Padded(OneLine(result.agent.empty() ? result.kind : result.agent, 12), 9),
                   Padded(OneLine(result.project.filename().native(), 16), 14),
                   result.name.empty() ? "" : Text('[', OneLine(result.name), "] "),
                   OneLine(result.task, 50), '\n'));
  }
  if (arguments.json()) return Print(Text('[', Joined(rows, ",\n"), "]\n"));
  const bool all = query.text.empty() && query.status.empty() && query.project.empty();
  if (rows.empty()) Note(all ? "Nothing has been run yet.\n" : "There is no such run.\n");
  return Print(rows.empty()
                   ? ""
                   : "ID            STARTED           STATUS       AGENT    PROJECT       TASK\n" +
                         Joined(rows, ""));
}

Exit ShowEvents(const agentbox::Runtime& runtime, const std::string& id,
                const Arguments& arguments) {
  absl::Status written;
  uint64_t next = 0;
  const auto show = [&](const agentbox::Event& event) {
    next = event.seq + 1;
    written =
        Write(STDOUT_FILENO,
              arguments.json()
                  ? event.json + '\n'
                  : Text(Padded(Text(event.seq), 5),
                         absl::FormatTime("%H:%M:%E3S  ", event.time, absl::LocalTimeZone()),
                         event.source == agentbox::Source::kObserved ? "observed  " : "claimed   ",
                         Padded(event.kind, 16), agentbox::EscapeForTerminal(event.data), '\n'));
    return written.ok();
  };
  while (true) {
    ABX_LET(const RunResult before, runtime.runs().Choose(id));
    const bool live = arguments.Has("follow") && before.status == agentbox::RunStatus::kRunning;
    // A run that is killed writes no seal, so after a quiet second its status is asked again.
    ABX_TRY(live ? runtime.journal().Follow(id, next, absl::Seconds(1), show)
                 : runtime.runs().Events(id, next, show));
    ABX_TRY(written);
    if (!live) return kSuccess;
  }
}

std::string WhyItFailed(const agentbox::Failure& failure) {
  std::string lines;
  for (uint64_t next = 1; const agentbox::OutputLine& line : failure.lines) {
    if (line.number > next) lines += Text("[", line.number - next, " more]\n");
    lines += line.text + '\n';
    next = line.number + 1;
  }
  return lines.empty() ? "" : Text("\nFrom ", OneLine(failure.command, 80), ":\n", Quoted(lines));
}

Exit Show(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const RunResult result, runtime.runs().Get(arguments.Get("run", "last")));
  if (arguments.Has("events") || arguments.Has("follow"))
    return ShowEvents(runtime, result.id, arguments);
  if (arguments.json()) return Print(result.ToJson() + '\n');
  ABX_LET(const agentbox::Review review, runtime.runs().GetReview(result.id));
  std::string text = Summary(STDOUT_FILENO, review.run, /*with_task=*/true);
  for (const agentbox::Failure& failure : review.failures) text += WhyItFailed(failure);
  if (!review.answer.empty()) text += "\nThe agent's last words:\n" + Quoted(review.answer);
  if (review.pruned) text += "\nIt has been pruned, so its events, steps and patch are gone.\n";
  return Print(text);
}

Exit Compare(const Arguments& arguments) {
  using agentbox::TableFormat;
  const std::map<std::string, TableFormat> formats = {{"text", TableFormat::kText},
                                                      {"markdown", TableFormat::kMarkdown},
                                                      {"csv", TableFormat::kCsv},
                                                      {"json", TableFormat::kJson}};
  const auto format = formats.find(arguments.Get("format", arguments.json() ? "json" : "text"));
  if (format == formats.end()) return Fail(kUsage, "--format takes text, markdown, csv or json");
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  std::vector<RunResult> results;
  for (const std::string& run : arguments.All("run")) {
    ABX_LET(results.emplace_back(), runtime.runs().Get(run));
  }
  if (results.size() < 2) {
    ABX_LET(results, runtime.runs().WithReplays(arguments.Get("run", "last")));
  }
  return Print(agentbox::CompareRuns(results, format->second));
}

Exit Promote(const Arguments& arguments) {
  ABX_LET(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_LET(const std::filesystem::path file,
          runtime.runs().Promote(arguments.Get("run", "last"), arguments.Get("name"),
                                 arguments.Get("dir")));
  return Print(arguments.json() ? JsonObject({{"file", agentbox::QuoteJson(file.native())}})
                                : Text("Wrote ", OneLine(file.native()), '\n'));
}

}  // namespace

std::vector<Verb> InspectVerbs() {
  return {
      {.name = "list",
       .summary = "List runs, newest first",
       .example = "abx list -n 10",
       .options = {{"-n,--limit", "N", "Show only this many"},
                   {"--search", "WORDS",
                    "Only those whose name, agent, model, project or task has them"},
                   {"--status", "STATUS",
                    "Only those that are passed, failed, running, waiting and so on"},
                   {"--here", "", "Only this project's"},
                   kJson},
       .run = List},
      {.name = "show",
       .summary = "Show a run's summary or its events",
       .example = "abx show last --events",
       .options = {kRun,
                   {"--events", "", "Show every event, one a line"},
                   {"-f,--follow", "", "Show the events, and new ones until the run ends"},
                   kJson},
       .run = Show},
      DiffVerb(),
      ApplyVerb(),
      PullRequestVerb(),
      CheckoutVerb(),
      {.name = "compare",
       .summary = "Compare runs in a table",
       .example = "abx compare last --format markdown",
       .options = {{"run", "RUN", "Several runs, or one with its replays or tries (default: last)",
                    Option::Count::kMany},
                   {"--format", "FORMAT", "text (the default), markdown, csv or json"},
                   kJson},
       .run = Compare},
      {.name = "promote",
       .summary = "Write a passed run as a skill: a folder with a SKILL.md",
       .example = "abx promote last --name fix-parser",
       .options = {kRun,
                   {"--name", "NAME", "Lower-case letters, digits and hyphens",
                    Option::Count::kRequired},
                   {"--dir", "DIR", "Where skills are kept (default: .agents/skills)"},
                   kJson},
       .run = Promote}};
}

}  // namespace abx
