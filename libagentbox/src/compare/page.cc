// The console's page of a run, with its script and its data in one file.

#include <set>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "compare/changes.h"
#include "compare/export.h"
#include "project/stored_steps.h"
#include "project/stored_work.h"
#include "record/stream.h"

namespace agentbox {
namespace {

// For each of the patch, the steps' patches, their messages and the events.
constexpr size_t kPagePartBytes = size_t{4} << 20;
constexpr size_t kPageFileBytes = size_t{512} << 10;
constexpr size_t kPageTextBytes = size_t{8} << 10;

// A module after those that it imports, so that together they are one.
void AddModule(std::string_view name, std::set<std::string_view>& added, std::string& script) {
  if (!added.insert(name).second) return;
  constexpr std::string_view kFrom = R"( from "./)";
  std::string own;
  bool importing = false;
  for (std::string_view line : Split(ConsoleFile(name), '\n')) {
    importing = importing || line.starts_with("import ");
    if (!importing) {
      Consume(line, "export ");
      Append(own, line, '\n');
    } else if (const size_t at = line.find(kFrom); at != std::string_view::npos) {
      line.remove_prefix(at + kFrom.size());
      AddModule(line.substr(0, line.find('"')), added, script);
      importing = false;
    }
  }
  script += own;
}

// `value` with the middle of each long text left out.
Json Abridged(const Json& value) {
  if (const std::string text = value.bytes(); !text.empty()) {
    if (text.size() <= kPageTextBytes) return text;
    const std::string_view head = TruncateUtf8(text, kPageTextBytes / 2);
    const size_t tail = TruncateUtf8(text, text.size() - (kPageTextBytes / 2)).size();
    return Cat(head, "\n[This page leaves out ", tail - head.size(), " bytes here.]\n",
               text.substr(tail));
  }
  Json copy = value.is_array() ? Json::Array() : value;
  for (const Json& item : value.items()) copy.Push(Abridged(item));
  for (const auto& [name, member] : value.members()) copy.Set(name, Abridged(member));
  return copy;
}

// The first that fit.
absl::StatusOr<Json> EventsForPage(const ProjectStore& store, const std::string& id) {
  ABX_LET(const StreamInfo stream, store.journal.Stream(id));
  Json events = Json::Array();
  size_t bytes = 0;
  const auto add = [&](const Event& event) {
    // Those in the summary and the steps are shown there.
    const bool told = Has(std::array{"start", "seal", "step", "model.call"}, event.kind);
    Json shown = Json::ParseOrNull(event.json, kMaxJsonDepth + 4);
    shown.Set("data", told ? Json() : Abridged(shown["data"].Without("policy")));
    bytes += shown.Canonical().size();
    events.Push(std::move(shown));
    return bytes < kPagePartBytes;
  };
  if (!stream.pruned) ABX_TRY(store.runs.Events(id, 0, add));
  return Json::Object({{"events", std::move(events)}, {"total", stream.pruned ? 0 : stream.size}});
}

// Once the room is used, a step has only what was said and what was called.
absl::StatusOr<Json> StepsForPage(const RunStore& runs, const std::string& id) {
  ABX_LET(std::vector<Step> steps, StepsOfRun(runs, id, {}));
  Json all = Json::Array();
  size_t bytes = 0;
  for (Step& step : steps) {
    const bool brief = bytes > kPagePartBytes;
    if (brief) step = OutlineOf(std::move(step));
    Json shown = Abridged(Json::ParseOrNull(step.ToJson(), kMaxJsonDepth + 4));
    bytes += shown.Canonical().size();
    all.Push(std::move(shown.Set("brief", brief)));
  }
  return all;
}

// The steps' changes with only the names of files that are not in the patch, which its sender has
// had no cause to read.
Json WithinPatch(Json steps, const Json& patch) {
  std::set<std::string> paths;
  for (const Json& file : patch.items()) paths.insert({file["path"].bytes(), file["from"].bytes()});
  for (Json& files : *steps.mutable_items()) {
    for (Json& file : *files.mutable_items()) {
      if (paths.contains(file["path"].bytes())) continue;
      const auto lines = static_cast<uint64_t>(std::ranges::count(file["hunks"].bytes(), '\n'));
      file.Set("cut", file["cut"].count().value_or(0) + lines).Set("hunks", "").Set("id", "");
    }
  }
  return steps;
}

// Or the reason why the page has none.
Json StepChangesForPage(const ProjectStore& store, const RunResult& run, const Json& patch,
                        const PatchFiles::Options& options, bool allow_secrets) {
  if (!allow_secrets && StepsInDoubt(store.runs.Directory(run.id), run))
    return "This page leaves out the steps' files, which may hold a secret of the box's.";
  absl::StatusOr<Json> steps = ChangesBySteps(store, run, 0, options);
  return steps.ok() ? WithinPatch(*std::move(steps), patch) : "The steps' files cannot be read.";
}

absl::StatusOr<Json> DataForPage(const ProjectStore& store, Review review, bool allow_secrets) {
  RunResult& run = review.run;
  ABX_LET(const std::string id, store.runs.Resolve(run.id));
  ABX_LET(const Redactor redactor, Redactor::Create(store.project->manifest.redaction));
  const PatchFiles::Options options{kPageFileBytes, kPagePartBytes, std::nullopt, redactor};
  const char* lacking = run.status == RunStatus::kRunning
                            ? "This page was made while the run was live, so it has no files."
                            : "There is no patch.";
  Json data = Json::Object({{"changes", lacking}, {"steps", Json::Array()}});
  if (run.patch && !review.pruned) {
    ABX_TRY(store.runs.PatchToShare(run, allow_secrets).status());
    ABX_LET(Json files, ChangedFiles(store, run.id, std::nullopt, options));
    data.Set("changes", std::move(files));
  }
  if (id == run.id) {
    ABX_LET(Json steps, StepsForPage(store.runs, id));
    data.Set("steps", std::move(steps));
  }
  data.Set("step_changes", StepChangesForPage(store, run, data["changes"], options, allow_secrets));
  ABX_LET(Json timeline, EventsForPage(store, id));
  // Its readers have no use for this machine's paths.
  run.project = run.project.filename();
  run.policy.clear();
  return data.Set("timeline", std::move(timeline))
      .Set("review", Json::ParseOrNull(review.ToJson()));
}

std::string HashSource(std::string_view text) {
  return Cat("'sha256-", ToBase64(AsBytes(Sha256::Of(text))), '\'');
}

}  // namespace

absl::StatusOr<std::string> PageOf(const ProjectStore& store, Review review,
                                   const Verification& verdict, bool allow_secrets) {
  ABX_LET(Json data, DataForPage(store, std::move(review), allow_secrets));
  data.Set("verdict", Json::ParseOrNull(verdict.ToJson()));
  std::string script;
  std::set<std::string_view> added;
  AddModule("exported.js", added, script);
  const std::string style = Cat(ConsoleFile("style.css"), ConsoleFile("review.css"));
  return Cat(
      "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
      "content=\"width=device-width, initial-scale=1\">"
      "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; base-uri 'none'; "
      "require-trusted-types-for 'script'; style-src ",
      HashSource(style), "; script-src ", HashSource(script), "\"><title>A run</title><style>",
      style, "</style><main><noscript>This page needs its script.</noscript></main>",
      // In JSON, this is the only character that could end the element.
      "<script type=application/json id=data>", ReplaceAll(data.Canonical(), "<", "\\u003c"),
      "</script><script type=module>", script, "</script></html>\n");
}

}  // namespace agentbox
