#include "agentbox/compare.h"

#include <charconv>
#include <set>

#include "agentbox/text.h"
#include "base/unicode.h"
#include "record/summary.h"

namespace agentbox {
namespace {

using Row = Strings;

constexpr std::array kColumns = {
    "id",     "agent",    "model",       "status",        "checks_passed", "checks", "seconds",
    "tokens", "cost_usd", "lines_added", "lines_removed", "hosts_denied",  "task"};

Json FactsOf(const RunResult& run) {
  const Usage& usage = run.usage;
  std::set<std::string> denied;
  for (const HostDenial& denial : run.denied) denied.insert(denial.host);
  return Json::Object(
      {{"id", run.id},
       {"agent", OrNull(run.agent)},
       {"model", OrNull(run.model.empty() ? Join(run.models, ", ") : run.model)},
       {"status", RunStatusName(run.status)},
       {"checks_passed", CountChecks(run, /*only_passed=*/true)},
       {"checks", CountChecks(run, /*only_passed=*/false)},
       {"seconds", static_cast<double>(absl::ToInt64Milliseconds(run.elapsed)) / 1000},
       {"tokens", TotalOf(usage)},
       {"cost_usd", usage.cost_usd},
       {"lines_added", run.patch ? Json(run.patch->lines_added) : Json()},
       {"lines_removed", run.patch ? Json(run.patch->lines_removed) : Json()},
       {"hosts_denied", denied.size()},
       {"task", OrNull(run.task)},
       {"started", ToJson(run.started)},
       {"replays", run.parent && run.parent->relation == "replays" ? run.parent->run : Json()},
       {"batch", OrNull(run.batch)},
       {"chosen", run.chosen}});
}

std::string WithDecimals(const Json& number, int digits) {
  std::array<char, 400> text{};
  const char* end = std::to_chars(text.begin(), text.end(), number.number().value_or(0),
                                  std::chars_format::fixed, digits)
                        .ptr;
  return {text.cbegin(), end};
}

std::string Plain(const Json& value) {
  if (value.is_null()) return "";
  if (value.number()) return value.Canonical();
  return ReplaceAll(ReplaceAll(EscapeForTerminal(value.bytes()), "\n", " "), "\t", " ");
}

Row ForPeople(const Json& facts) {
  const auto either = [&facts](const char* name, const std::string& text) {
    return facts[name].is_null() ? "-" : text;
  };
  return {Plain(facts["id"]),
          either("agent", Plain(facts["agent"])),
          either("model", Plain(facts["model"])),
          Plain(facts["status"]) + (facts["chosen"].is_true() ? ", chosen" : ""),
          Cat(Plain(facts["checks_passed"]), '/', Plain(facts["checks"])),
          WithDecimals(facts["seconds"], 1) + " s",
          either("tokens", Plain(facts["tokens"])),
          either("cost_usd", '$' + WithDecimals(facts["cost_usd"], 4)),
          either("lines_added",
                 Cat('+', Plain(facts["lines_added"]), " -", Plain(facts["lines_removed"]))),
          Plain(facts["hosts_denied"])};
}

std::string CsvLine(const Json& facts) {
  Row cells;
  for (const char* name : kColumns) {
    std::string cell = Plain(facts[name]);
    // A spreadsheet would run it as a formula.
    if (const std::string_view start = Trim(cell).substr(0, 1);
        !start.empty() && Contains("=+-@", start))
      cell.insert(0, "'");
    cells.push_back(cell.find_first_of(",;\"") == std::string::npos
                        ? cell
                        : Cat('"', ReplaceAll(cell, "\"", "\"\""), '"'));
  }
  return Join(cells, ",") + "\r\n";
}

std::string MarkdownLine(const Row& row) {
  std::string line = "|";
  for (const std::string& cell : row) {
    line += ' ';
    for (const char c : cell) Append(line, Contains("\\`*_[]<>|&~@#:", {&c, 1}) ? "\\" : "", c);
    line += " |";
  }
  return line + '\n';
}

std::string Aligned(const std::vector<Row>& rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      Append(text, row[i], std::string(widths[i] + 2 - row[i].size(), ' '));
    Append(text, row.back(), '\n');
  }
  return text;
}

// These two add a column where the runs differ in it.
void AddBatches(const std::vector<RunResult>& runs, std::vector<Row>& rows) {
  std::map<std::string, size_t> numbers;
  for (const RunResult& run : runs) {
    if (!run.batch.empty()) numbers.try_emplace(run.batch, numbers.size() + 1);
  }
  if (numbers.size() < 2) return;
  rows[0].emplace_back("Batch");
  for (size_t i = 0; i < runs.size(); ++i)
    rows[i + 1].push_back(runs[i].batch.empty() ? "-" : Cat(numbers[runs[i].batch]));
}

void AddTasks(const std::vector<RunResult>& runs, std::vector<Row>& rows) {
  if (std::ranges::all_of(runs, [&runs](const RunResult& run) { return run.task == runs[0].task; }))
    return;
  rows[0].emplace_back("Task");
  for (size_t i = 0; i < runs.size(); ++i)
    rows[i + 1].push_back(Plain(TruncateUtf8(runs[i].task, 50)));
}

}  // namespace

std::string CompareRuns(const std::vector<RunResult>& runs, TableFormat format) {
  Json::Array facts;
  for (const RunResult& run : runs) facts.push_back(FactsOf(run));
  if (format == TableFormat::kJson) return Json(facts).Canonical() + '\n';
  if (format == TableFormat::kCsv) {
    std::string text = Join(kColumns, ",") + "\r\n";
    for (const Json& each : facts) text += CsvLine(each);
    return text;
  }
  std::vector<Row> rows = {
      {"Run", "Agent", "Model", "Status", "Checks", "Time", "Tokens", "Cost", "Lines", "Denied"}};
  for (const Json& each : facts) rows.push_back(ForPeople(each));
  AddBatches(runs, rows);
  AddTasks(runs, rows);
  if (format == TableFormat::kText) return Aligned(rows);
  rows.insert(rows.begin() + 1, Row(rows[0].size(), "---"));
  std::string text;
  for (const Row& row : rows) text += MarkdownLine(row);
  return text;
}

}  // namespace agentbox
