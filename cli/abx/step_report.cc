#include "step_report.h"

#include <unistd.h>

#include <map>

#include "agentbox/text.h"
#include "console.h"
#include "report.h"

namespace abx {
namespace {

using agentbox::Step;

constexpr size_t kFewItems = 3;

std::string Few(std::vector<std::string> items, uint64_t count, std::string_view separator = ", ") {
  if (items.size() > kFewItems) items.resize(kFewItems);
  return Text(Joined(items, separator),
              count > items.size() ? Text(" and ", count - items.size(), " more") : "");
}

std::string FileWords(const agentbox::StepFile& file) {
  return Text(file.from.empty() ? "" : OneLine(file.from, 200) + " -> ", OneLine(file.path, 200),
              file.change == "deleted" || file.lines_added + file.lines_removed == 0
                  ? " " + OneLine(file.change)
                  : "",
              file.lines_added > 0 ? Text(" +", file.lines_added) : "",
              file.lines_removed > 0 ? Text(" -", file.lines_removed) : "");
}

std::string Labels(const Step& step) {
  std::vector<std::string> labels;
  if (step.thread != 0) labels.push_back(Text("subagent ", step.thread));
  if (step.parallel) labels.emplace_back("parallel");
  if (step.source == agentbox::Source::kClaimed) labels.emplace_back("claimed");
  if (step.cut_by == "open") labels.emplace_back("not ended");
  return labels.empty() ? "" : Text('[', Joined(labels, ", "), "] ");
}

std::string Cost(const agentbox::Usage& usage) {
  if (!usage.input && !usage.output) return "";
  return Text(Counted(usage.input.value_or(0) + usage.output.value_or(0), "token"),
              usage.cost_usd ? ", " + Dollars(*usage.cost_usd) : "");
}

std::string Passage(std::string_view title, std::string_view text) {
  return text.empty() ? ""
                      : Text('\n', Styled(STDOUT_FILENO, Style::kBold, title), '\n', Quoted(text));
}

}  // namespace

std::string StepLines(const Step& step) {
  std::vector<std::string> ran;
  for (const agentbox::StepCall& call : step.calls) ran.push_back(OneLine(call.gist, 80));
  uint64_t count = ran.size();
  if (step.calls.empty() && step.source == agentbox::Source::kClaimed) {
    for (const std::string& line : step.programs) ran.push_back(OneLine(line, 50));
    count = step.program_count;
  }
  std::vector<std::string> first;
  if (!step.said.empty())
    first.push_back(Text('"', OneLine(step.said, ran.empty() ? 160 : 70), '"'));
  if (!ran.empty()) first.push_back("$ " + Few(ran, count, "; "));

  std::vector<std::string> second;
  std::vector<std::string> files;
  for (const agentbox::StepFile& file : step.files) files.push_back(FileWords(file));
  if (!files.empty()) second.push_back(Few(files, step.file_count));
  for (const char* outcome : {"refused", "failed", "connected"}) {
    std::vector<std::string> hosts;
    for (const agentbox::StepHost& use : step.hosts) {
      if (use.outcome == outcome) hosts.push_back(HostAndPort(use.host, use.port));
    }
    if (!hosts.empty()) second.push_back(Text(outcome, ' ', Few(hosts, hosts.size())));
  }
  for (const agentbox::StepFlag& flag : step.flags)
    second.push_back(Styled(STDOUT_FILENO, Style::kWarn, "! " + FlagWords(flag, 100)));
  std::vector<std::string> asides;
  for (const agentbox::SideCall& call : step.side_calls)
    asides.push_back(OneLine(call.kind) + " call");
  if (!asides.empty()) second.push_back(Few(asides, asides.size()));

  const std::string cost = Cost(step.usage);
  return Text(Styled(STDOUT_FILENO, Style::kBold, Padded(Text(step.number), 4)), Labels(step),
              first.empty() ? "nothing said or run" : Joined(first, "  "),
              cost.empty() ? "" : Styled(STDOUT_FILENO, Style::kFaint, Text("  (", cost, ')')),
              '\n', second.empty() ? "" : Text("    ", Joined(second, "; "), '\n'));
}

std::string WholeStep(const Step& step) {
  std::string out = Text(
      Styled(STDOUT_FILENO, Style::kBold, Text("Step ", step.number, " of run ", step.run)), ' ',
      Labels(step), absl::FormatTime("%H:%M:%S", step.started, absl::LocalTimeZone()), '\n');
  const auto add = [&out](std::string_view label, const auto& items, const auto& words) {
    for (const auto& item : items)
      out += Text("  ", Padded(std::exchange(label, ""), 10), words(item), '\n');
  };
  const auto as_is = [](const std::string& text) { return OneLine(text); };
  for (const auto& [label, text] : std::initializer_list<std::pair<const char*, std::string>>{
           {"Model", step.model}, {"Usage", Cost(step.usage)}, {"Tree", step.tree}}) {
    if (!text.empty()) add(label, std::vector{text}, as_is);
  }
  add("Files", step.files, FileWords);
  if (step.file_count > step.files.size())
    add("", std::vector{Text("and ", step.file_count - step.files.size(), " more")}, as_is);
  add("Not saved", step.left_out, as_is);
  add("Hosts", step.hosts, [](const agentbox::StepHost& use) {
    return Text(Padded(OneLine(use.outcome), 10), HostAndPort(use.host, use.port));
  });
  add("Noticed", step.flags, [](const agentbox::StepFlag& flag) { return FlagWords(flag, 300); });
  out += Text(Passage("Asked", step.prompt), Passage("Thought", step.thought),
              Passage("Said", step.said));
  for (const agentbox::StepCall& call : step.calls) {
    out += Passage("Called " + OneLine(call.name), call.input.empty() ? "{}" : call.input);
    out += Passage(call.failed ? "It failed" : "It gave", call.result.value_or(""));
  }
  for (const agentbox::SideCall& call : step.side_calls) {
    const std::string cost = Cost(call.usage);
    out += Passage(Text("Besides: ", OneLine(call.kind), " call", cost.empty() ? "" : ", ", cost),
                   call.said.empty() ? " " : call.said);
  }
  if (!step.programs.empty()) out += '\n';
  add("Programs", step.programs, as_is);
  if (step.program_count > step.programs.size())
    add("", std::vector{Text("and ", step.program_count - step.programs.size(), " more")}, as_is);
  return out;
}

std::string BlameLines(const std::vector<agentbox::BlamedLine>& lines) {
  std::string out;
  std::map<uint64_t, std::string> reasons;
  for (const agentbox::BlamedLine& line : lines) {
    out += Text(Styled(STDOUT_FILENO, Style::kBold, Padded(Text("step ", line.step), 9)),
                Padded(Text(line.line, ':'), 6), agentbox::EscapeForTerminal(line.text), '\n');
    reasons[line.step] = line.reason;
  }
  if (!lines.empty()) out += '\n';
  for (const auto& [step, reason] : reasons)
    out += Text(Padded(Text("step ", step), 9), OneLine(reason, 300), '\n');
  return out;
}

}  // namespace abx
