#include "run/records.h"

#include <algorithm>
#include <ranges>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/unicode.h"
#include "run/run_directory.h"
#include "run/stored_work.h"
#include "run/summary.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kIdDigits = 12;
// How far back to look for a run that outlasted those after it.
constexpr size_t kMaxOverlapping = 200;

absl::StatusOr<RunResult> LoadResult(const Runs::Context& context, const std::string& id) {
  // Asked first: a run that seals and exits in between must not read as interrupted.
  const bool live = RunDirectory::IsLive(context.RunDirectory(id));
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context.journal.Stream(id));
  ABX_ASSIGN_OR_RETURN(const Json summary, LoadSummary(context, stream));
  RunResult result = ResultFrom(summary);
  result.id = id;
  result.project = RunDirectory::ProjectOf(context.RunDirectory(id));
  if (!stream.sealed && live) result.status = RunStatus::kRunning;
  AddUnrecordedWork(context.RunDirectory(id), result);
  return result;
}

// When it ended, or else when it started.
absl::Time LatestMoment(const RunResult& run) { return run.started + run.elapsed; }

// The runs of this project that "last" could mean, latest first. Those that ended before the one
// that started last had begun are left out, and so are tries that another beat.
absl::StatusOr<std::vector<RunResult>> LatestRuns(const Runs::Context& context) {
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> ids, RunIds(context));
  std::vector<RunResult> runs;
  for (size_t looked_at = 0; const std::string& id : std::views::reverse(ids)) {
    if (RunDirectory::ProjectOf(context.RunDirectory(id)) != context.project.root) continue;
    absl::StatusOr<RunResult> run = LoadResult(context, id);
    // A damaged run of long ago is for verify-chain to report.
    if (!run.ok() && !runs.empty()) continue;
    ABX_RETURN_IF_ERROR(run.status());
    if (runs.empty() || run->status == RunStatus::kRunning || LatestMoment(*run) > runs[0].started)
      runs.push_back(*std::move(run));
    if (++looked_at == kMaxOverlapping) break;
  }
  if (runs.empty()) {
    return NotFound(ids.empty() ? "nothing has been run yet; start with `abx run` or `abx exec`"
                                : "this project has no run; `abx list` shows those of the others");
  }
  const std::string best =
      ReadFile(RunDirectory::BestIn(context.RunDirectory(runs[0].id)), kIdDigits).value_or("");
  if (!best.empty()) {
    ABX_ASSIGN_OR_RETURN(RunResult run, LoadResult(context, best));
    std::erase_if(runs, [&run](const RunResult& other) { return other.task == run.task; });
    runs.push_back(std::move(run));
  }
  std::ranges::stable_sort(runs, std::greater(), LatestMoment);
  return runs;
}

absl::Status Undecided(std::string_view why, const std::vector<RunResult>& runs) {
  std::vector<std::string> names;
  for (const RunResult& run : runs)
    names.push_back(
        Cat(run.id, " (", TruncateUtf8(run.task.substr(0, run.task.find('\n')), 40), ')'));
  return Unready(why, "; name one: ", NameSome(names));
}

bool IsLast(std::string_view run) { return Lower(Trim(run)) == "last"; }

std::string LatestWithPatch(const Runs::Context& context) {
  const std::vector<std::string> ids = RunIds(context).value_or(std::vector<std::string>());
  for (const std::string& id : std::views::reverse(ids)) {
    const fs::path directory = context.RunDirectory(id);
    if (Exists(RunDirectory::PatchIn(directory)) &&
        RunDirectory::ProjectOf(directory) == context.project.root) {
      return "; this project's latest run that has one is " + id;
    }
  }
  return "";
}

// The run's patch file, checked against its record.
absl::StatusOr<fs::path> StoredPatch(const Runs::Context& context, const RunResult& result) {
  if (result.patch) {
    const fs::path file = RunDirectory::PatchIn(context.RunDirectory(result.id));
    ABX_RETURN_IF_ERROR(CheckPatch(file, *result.patch));
    return file;
  }
  if (result.base_commit.empty()) {
    return Unready("run ", result.id, " did not work on a copy, so it has no patch",
                   LatestWithPatch(context));
  }
  if (result.status == RunStatus::kRunning) return Unready("run ", result.id, " is still running");
  const fs::path directory = context.RunDirectory(result.id);
  return Unready("run ", result.id, " was interrupted before it had a patch",
                 HasUnsavedWork(directory, result) ? "; `abx diff` makes one from its files" : "");
}

}  // namespace

absl::StatusOr<std::string> NewId() { return RandomHex(6); }

absl::Status RefuseRerun(const RunResult& run) {
  if (run.kind != "rerun") return absl::OkStatus();
  return Unready("run ", run.id, " only repeated the checks of run ",
                 run.parent.value_or(RunLink()).run, "; name that one");
}

absl::StatusOr<std::vector<std::string>> RunIds(const Runs::Context& context) {
  ABX_ASSIGN_OR_RETURN(const std::vector<StreamInfo> streams, context.journal.Streams());
  std::vector<std::string> ids;
  for (const StreamInfo& stream : streams) {
    if (IsLowerHex(stream.name, kIdDigits)) ids.push_back(stream.name);
  }
  return ids;
}

absl::StatusOr<std::string> ResolveRun(const Runs::Context& context, std::string_view run) {
  const std::string wanted = Lower(Trim(run));
  if (IsLowerHex(wanted, kIdDigits) && context.journal.Stream(wanted).ok()) return wanted;
  if (IsLast(run)) {
    ABX_ASSIGN_OR_RETURN(const std::vector<RunResult> runs, LatestRuns(context));
    return runs[0].id;
  }
  ABX_ASSIGN_OR_RETURN(std::vector<std::string> ids, RunIds(context));
  std::erase_if(
      ids, [&wanted](const std::string& id) { return wanted.empty() || !id.starts_with(wanted); });
  if (ids.size() == 1) return ids[0];
  if (ids.empty()) return NotFound("there is no run '", run, "'; `abx list` shows them");
  return NotFound("'", run, "' starts ", ids.size(), " runs' ids; give more of it");
}

absl::StatusOr<Json> LoadSummary(const Runs::Context& context, const StreamInfo& stream) {
  Json summary;
  ABX_RETURN_IF_ERROR(context.journal.Read(stream.name, stream.sealed ? stream.size - 1 : 0,
                                           [&summary](const Event& event) {
                                             summary = Json::Parse(event.data).value_or(Json());
                                             return false;
                                           }));
  if (!summary.is_object())
    return Damaged("the record of run ", stream.name, " is damaged; run `abx verify-chain`");
  if (!stream.sealed) summary.Set("status", RunStatusName(RunStatus::kInterrupted));
  return summary;
}

absl::StatusOr<fs::path> PatchToShare(const Runs::Context& context, const RunResult& result,
                                      bool allow_secrets) {
  ABX_ASSIGN_OR_RETURN(fs::path file, StoredPatch(context, result));
  if (allow_secrets || !result.patch || !result.patch->holds_granted_secret) return file;
  return Refused("the patch of run ", result.id,
                 " holds a secret that the box was given; read it with `abx diff ", result.id,
                 "`, and pass --allow-secrets to go ahead");
}

Runs::Runs(std::shared_ptr<const Context> context) : context_(std::move(context)) {}

absl::StatusOr<std::vector<RunResult>> Runs::List(size_t limit) const {
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> ids, RunIds(*context_));
  std::vector<RunResult> results;
  for (const std::string& id : std::views::reverse(ids)) {
    ABX_ASSIGN_OR_RETURN(RunResult result, LoadResult(*context_, id));
    results.push_back(std::move(result));
    if (results.size() == limit) break;
  }
  return results;
}

absl::StatusOr<RunResult> LoadRun(const Runs::Context& context, std::string_view run) {
  ABX_ASSIGN_OR_RETURN(const std::string id, ResolveRun(context, run));
  return LoadResult(context, id);
}

absl::StatusOr<RunResult> Runs::Get(std::string_view run) const { return LoadRun(*context_, run); }

absl::StatusOr<RunResult> ChooseRun(const Runs::Context& context, std::string_view run) {
  if (!IsLast(run)) return LoadRun(context, run);
  ABX_ASSIGN_OR_RETURN(std::vector<RunResult> runs, LatestRuns(context));
  // A shell that was open meanwhile has nothing to act on.
  const auto in_place = [](const RunResult& each) { return each.base_commit.empty(); };
  if (!std::ranges::all_of(runs, in_place)) std::erase_if(runs, in_place);
  if (runs.size() == 1 || in_place(runs[0])) return runs[0];
  return Undecided("several runs of this project overlapped, so 'last' could be any of them", runs);
}

absl::StatusOr<RunResult> ChooseRunWithWork(const Runs::Context& context, std::string_view run) {
  ABX_ASSIGN_OR_RETURN(RunResult result, ChooseRun(context, run));
  return WithWork(context, std::move(result));
}

absl::StatusOr<RunResult> Runs::Choose(std::string_view run) const {
  return ChooseRun(*context_, run);
}

absl::StatusOr<bool> Runs::Cancel(std::string_view run) const {
  ABX_ASSIGN_OR_RETURN(RunResult result, Get(run));
  if (IsLast(run)) {
    ABX_ASSIGN_OR_RETURN(const std::vector<std::string> ids, RunIds(*context_));
    std::vector<RunResult> live;
    for (const std::string& id : ids) {
      const fs::path directory = context_->RunDirectory(id);
      if (RunDirectory::IsLive(directory) &&
          RunDirectory::ProjectOf(directory) == context_->project.root) {
        ABX_ASSIGN_OR_RETURN(live.emplace_back(), LoadResult(*context_, id));
      }
    }
    if (live.size() > 1) return Undecided("this project has several live runs", live);
    if (!live.empty()) result = live[0];
  }
  if (result.status != RunStatus::kRunning) return false;
  ABX_RETURN_IF_ERROR(
      ReplaceFile(RunDirectory::CancelIn(context_->RunDirectory(result.id)), "", 0600));
  return true;
}

absl::Status Runs::Events(std::string_view run, uint64_t first,
                          const std::function<bool(const Event&)>& visit) const {
  ABX_ASSIGN_OR_RETURN(const std::string id, ResolveRun(*context_, run));
  return context_->journal.Read(id, first, visit);
}

absl::Status Runs::Diff(std::string_view run, const Writer& out) const {
  ABX_ASSIGN_OR_RETURN(RunResult result, Get(run));
  ABX_ASSIGN_OR_RETURN(result, WithWork(*context_, std::move(result)));
  ABX_ASSIGN_OR_RETURN(const fs::path file, StoredPatch(*context_, result));
  return StreamFile(file, [&out](std::string_view piece) { return CallHost(out, piece); });
}

}  // namespace agentbox
