// Taking in the ecosystem's chained logs.

#include <fcntl.h>

#include "base/unicode.h"
#include "slots/authorizer.h"
#include "slots/chained_log.h"

namespace agentbox {
namespace {

using Take =
    std::function<absl::Status(std::string_view line, const Json& record, uint64_t number)>;

// An event has to hold the line, escaped.
constexpr size_t kMaxLineBytes = size_t{500} << 10;
constexpr size_t kBatchLines = 1000;
constexpr size_t kBatchBytes = size_t{8} << 20;

absl::StatusOr<std::vector<fs::path>> FilesIn(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    if (!IsDirectory(path)) {
      // It is read twice.
      if (std::error_code ignored; Exists(path) && !fs::is_regular_file(path, ignored))
        return Invalid(path, " is not a regular file; save it first");
      files.push_back(path);
      continue;
    }
    ABX_LET(const Strings names, ListDirectory(AT_FDCWD, path));
    for (const std::string& name : names) {
      if (Lower(name).ends_with(".jsonl")) files.push_back(path / name);
    }
  }
  if (files.empty()) return NotFound("there is no .jsonl file to import");
  return files;
}

absl::StatusOr<ImportReport> ReadLog(const std::vector<fs::path>& files, const Take& take) {
  ChainedLog log;
  for (const fs::path& file : files) {
    TextDecoder decoder;
    std::string held;
    uint64_t number = 0;
    const auto add = [&](std::string_view line) -> absl::Status {
      if (line.size() > kMaxLineBytes) return TooLarge("it is over the limit of 500 KiB");
      if (line.empty()) return absl::OkStatus();
      ABX_LET(const Json record, log.Add(line));
      return take(line, record, log.report().chained + log.report().unchained);
    };
    const auto feed = [&](const std::string& text) {
      held += text;
      const std::vector<std::string_view> lines = Split(held, '\n');
      const size_t whole = lines.size() - (lines.back().size() > 2 * kMaxLineBytes ? 0 : 1);
      for (size_t i = 0; i < whole; ++i) {
        ++number;
        if (const absl::Status added = add(Trim(lines[i])); !added.ok())
          return Explain(Cat(file, ", line ", number), added);
      }
      held = Cat(lines.back());
      return absl::OkStatus();
    };
    ABX_TRY(StreamFile(file, [&](std::string_view piece) { return feed(decoder.Feed(piece)); }));
    ABX_TRY(feed(decoder.Finish() + '\n'));
  }
  return log.report();
}

}  // namespace

std::string ImportReport::ToJson() const {
  return Json::Object({{"chained", chained},
                       {"unchained", unchained},
                       {"added", added},
                       {"tail_hash", OrNull(tail_hash)}})
      .Canonical();
}

absl::StatusOr<ImportReport> Events::Import(const std::vector<fs::path>& paths) const {
  ABX_LET(SlotCall call, authorizer_->ToWrite(Slot::kEvents));
  if (!call.is_owner()) return Refused("only the owner may import a log");
  ABX_LET(const std::vector<fs::path> files, FilesIn(paths));
  const Take check = [&call](std::string_view line, const Json& record, uint64_t /*number*/) {
    return call.AdmitLine(line, record).status();
  };
  ABX_TRY(Explain("nothing was imported", ReadLog(files, check).status()));

  size_t lines = 0;
  size_t bytes = 0;
  uint64_t added = 0;
  const auto commit = [&] {
    bytes = 0;
    return std::exchange(lines, 0) == 0 ? absl::OkStatus() : call.Commit("import").status();
  };
  // The files may have changed since, so all is checked again.
  const Take take = [&](std::string_view line, const Json& record,
                        uint64_t number) -> absl::Status {
    ABX_LET(Admitted admitted, call.AdmitLine(line, record));
    ABX_LET(const Minted id, call.Mint("event", Json(Json::Array{number, record}).Canonical()));
    ABX_LET(const auto known, authorizer_->journal().Named(id.name()));
    if (!known.empty()) return absl::OkStatus();
    ABX_TRY(call.Stage(id, EventImported{.line = std::move(admitted)}));
    ++added;
    bytes += line.size();
    return ++lines < kBatchLines && bytes < kBatchBytes ? absl::OkStatus() : commit();
  };
  ABX_LET(ImportReport report, ReadLog(files, take));
  ABX_TRY(commit());
  report.added = added;
  return report;
}

}  // namespace agentbox
