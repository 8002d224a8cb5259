
#include "agentbox/fleet.h"
#include "agentbox/text.h"
#include "base/json.h"
#include "base/spelling.h"
#include "base/unicode.h"
#include "fleet/job.h"

namespace agentbox {
namespace {

struct Row {
  size_t line = 0;
  std::vector<std::pair<std::string, std::string>> cells;  // A column may repeat.
};

constexpr size_t kMaxColumns = 16384;
constexpr std::array kColumns = {"task",   "agent", "model",   "provider",  "command",
                                 "verify", "base",  "timeout", "max_tokens"};
constexpr size_t kMaxTitleLines = 10;

std::string ColumnName(std::string_view text) {
  return ReplaceAll(ReplaceAll(Lower(Trim(text)), " ", "_"), "-", "_");
}

// To pass over a column that was meant as one of ours would drop a check or a limit.
bool IsNearMiss(std::string_view column) {
  constexpr std::array kStarts = {"agent", "check", "cmd",   "comman", "max", "mod",
                                  "provi", "test",  "timeo", "time_",  "ver"};
  return column != "version" && column != "module" &&
         std::ranges::any_of(kStarts,
                             [column](const char* start) { return column.starts_with(start); });
}

absl::Status TooManyTasks() {
  return TooLarge("there are more than the limit of ", kMaxTasks, " tasks");
}

// A list that was copied from a chat has Markdown's fence, whose last line would become a task.
std::string_view Unfenced(std::string_view text) {
  const std::string_view trimmed = Trim(text);
  if (!trimmed.starts_with("```") || !trimmed.ends_with("\n```")) return text;
  const size_t start = text.find('\n', text.find('`'));
  return text.substr(start, text.rfind("\n```") - start);
}

// Takes one record of RFC 4180 off `text`, and counts its lines.
absl::StatusOr<Strings> NextRecord(std::string_view& text, char separator, size_t& line) {
  const std::array ends = {separator, '\n'};
  Strings cells;
  for (bool more = true; more; more = Consume(text, {&separator, 1})) {
    if (cells.size() == kMaxColumns) return TooLarge("line ", line, " has too many cells");
    std::string& cell = cells.emplace_back();
    while (Consume(text, " ")) continue;
    const bool quoted = text.starts_with('"');
    for (size_t part = 0; Consume(text, "\""); ++part) {
      const size_t end = text.find('"');
      if (end == std::string_view::npos) return Invalid("line ", line, ": a quote is never closed");
      Append(cell, part == 0 ? "" : "\"", text.substr(0, end));
      text.remove_prefix(end + 1);
    }
    line += static_cast<size_t>(std::ranges::count(cell, '\n'));
    const std::string_view rest = text.substr(0, text.find_first_of(ends.data(), 0, ends.size()));
    text.remove_prefix(rest.size());
    if (quoted && !Trim(rest).empty())
      return Invalid("line ", line,
                     ": text follows a closing quote; double each quote inside a cell");
    cell = Cat(Trim(quoted ? cell : rest));
  }
  Consume(text, "\n");
  ++line;
  return cells;
}

// Drops any title that comes before the columns' names, and returns their separator.
absl::StatusOr<char> FindHeader(std::string_view& text, size_t& line) {
  for (; line <= kMaxTitleLines && !text.empty(); ++line) {
    const std::string_view start = text.substr(0, text.find('\n'));
    for (const char separator : {',', ';', '\t'}) {
      std::string_view names = start;
      size_t unused = 0;
      const auto cells = NextRecord(names, separator, unused).value_or(Strings());
      if (std::ranges::count(cells, "task", ColumnName) > 0) return separator;
    }
    text.remove_prefix(std::min(text.size(), start.size() + 1));
  }
  return Invalid(
      "the first line must name the columns, and one of them task; in JSON Lines it must be an "
      "object");
}

absl::StatusOr<std::vector<Row>> CsvRows(std::string_view text) {
  size_t line = 1;
  ABX_LET(const char separator, FindHeader(text, line));
  Strings header;
  std::vector<Row> rows;
  while (!text.empty()) {
    Row row{.line = line};
    ABX_LET(Strings cells, NextRecord(text, separator, line));
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    if (header.empty()) {
      std::ranges::transform(cells, std::back_inserter(header), ColumnName);
      continue;
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      if (i >= header.size() || header[i].empty())
        return Invalid("line ", row.line, " has a cell in no column; put text that holds '",
                       separator, "' in quotes");
      row.cells.emplace_back(header[i], std::move(cells[i]));
    }
    if (rows.size() == kMaxTasks) return TooManyTasks();
    rows.push_back(std::move(row));
  }
  return rows;
}

absl::StatusOr<std::vector<Row>> JsonRows(std::string_view text) {
  std::vector<Row> rows;
  for (size_t line = 1; !text.empty(); ++line) {
    const std::string_view piece = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), piece.size() + 1));
    if (Trim(piece).empty()) continue;
    const absl::StatusOr<Json> object = Json::Parse(piece);
    if (!object.ok() || !object->is_object())
      return Invalid("line ", line, " is not a JSON object", object.ok() ? "" : ": ",
                     object.status().message(), "; put each task on one line");
    if (rows.size() == kMaxTasks) return TooManyTasks();
    Row& row = rows.emplace_back(Row{.line = line});
    for (const auto& [key, value] : object->members()) {
      for (const Json& item : value.is_array() ? value.items() : Json::Array{value}) {
        if (item.is_string() || item.number()) {
          row.cells.emplace_back(ColumnName(key),
                                 item.is_string() ? item.bytes() : item.Canonical());
        } else if (!item.is_null()) {
          return Invalid("line ", line, ": ", key, " must be text");
        }
      }
    }
  }
  return rows;
}

absl::Status Fill(RunOptions& task, const std::string& column, const std::string& value) {
  const std::map<std::string_view, std::string*> texts = {
      {"task", &task.task},         {"agent", &task.agent},     {"model", &task.model},
      {"provider", &task.provider}, {"command", &task.command}, {"base", &task.origin.base}};
  if (const auto field = texts.find(column); field != texts.end()) {
    *field->second = value;
  } else if (column == "timeout") {
    ABX_LET(task.grants.timeout, ParseDuration(value));
  } else if (column == "max_tokens") {
    task.max_tokens = ParseUint(value);
    if (!task.max_tokens) return Invalid("max_tokens must be digits alone");
  } else if (IsNearMiss(column)) {
    return Invalid("there is no column '", TruncateUtf8(column, 64), "'; did you mean ",
                   Nearest(TruncateUtf8(column, 64), {kColumns.begin(), kColumns.end()}),
                   "? To have it passed over, start its name with #");
  }
  return absl::OkStatus();
}

absl::Status AddTasks(const Row& row, RunOptions task, std::vector<RunOptions>& tasks) {
  Strings checks = task.checks.value_or(Strings());
  Strings seen;
  for (const auto& [column, value] : row.cells) {
    if (column == "verify") {
      checks.push_back(value);
      continue;
    }
    if (Has(seen, column)) return Invalid(column, " is given twice");
    if (Has(kColumns, column)) seen.push_back(column);
    ABX_TRY(Fill(task, column, value));
  }
  if (!checks.empty()) task.checks = checks;
  if (Trim(task.task).empty()) return Invalid("the task is empty");
  const std::string list = ReplaceAll(task.agent, ",", " ");
  if (Trim(list).empty()) return Invalid("it names no agent; add a column, or name one for all");
  for (const std::string_view agent : Fields(list, ' ')) {
    if (tasks.size() == kMaxTasks) return TooManyTasks();
    tasks.push_back(WithAgent(task, agent));
    if (Has(seen, "model")) tasks.back().model = task.model;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<RunOptions>> ParseTasks(std::string_view text,
                                                   const RunOptions& defaults) {
  if (text.size() > kMaxTaskFileBytes)
    return TooLarge("the list of tasks is over the limit of 64 MiB");
  const std::string lines = ReplaceAll(ReplaceAll(DecodeText(text), "\r\n", "\n"), "\r", "\n");
  if (!IsUtf8(lines) || lines.find('\0') != std::string::npos)
    return Invalid(
        "the list of tasks is not UTF-8 text; in a spreadsheet, save it as \"CSV UTF-8\"");
  const std::string_view list = Unfenced(lines);
  const bool json = Trim(list).starts_with('{') || Trim(list).starts_with('[');
  ABX_LET(const std::vector<Row> rows, json ? JsonRows(list) : CsvRows(list));
  std::vector<RunOptions> tasks;
  for (const Row& row : rows)
    ABX_TRY(Explain(Cat("line ", row.line), AddTasks(row, defaults, tasks)));
  if (tasks.empty()) return Invalid("the list has no task");
  return tasks;
}

}  // namespace agentbox
