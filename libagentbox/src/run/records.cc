#include "run/records.h"

#include <ranges>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "run/run_directory.h"
#include "run/summary.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kIdDigits = 12;

absl::StatusOr<RunResult> LoadResult(const Runs::Context& context, const std::string& id) {
  // Asked first: a run that seals and exits in between must not read as interrupted.
  const bool live = RunDirectory::IsLive(context.RunDirectory(id));
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context.journal.Stream(id));
  ABX_ASSIGN_OR_RETURN(const Json summary, LoadSummary(context, stream));
  RunResult result = ResultFrom(summary);
  result.id = id;
  result.project = RunDirectory::ProjectOf(context.RunDirectory(id));
  if (!stream.sealed && live) result.status = RunStatus::kRunning;
  return result;
}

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
  const fs::path files = RunDirectory::ScratchIn(context.RunDirectory(result.id)) / "workspace";
  return Unready("run ", result.id, " was interrupted before it had a patch",
                 Exists(files) ? Cat("; its files are in ", files) : "");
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
  ABX_ASSIGN_OR_RETURN(std::vector<std::string> ids, RunIds(context));
  if (wanted == "last") {
    if (ids.empty())
      return NotFound("nothing has been run yet; start with `abx run` or `abx exec`");
    for (const std::string& id : std::views::reverse(ids)) {
      if (RunDirectory::ProjectOf(context.RunDirectory(id)) != context.project.root) continue;
      return ReadFile(RunDirectory::BestIn(context.RunDirectory(id)), kIdDigits).value_or(id);
    }
    return ids.back();
  }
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

absl::StatusOr<bool> Runs::Cancel(std::string_view run) const {
  ABX_ASSIGN_OR_RETURN(const RunResult result, Get(run));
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
  ABX_ASSIGN_OR_RETURN(const RunResult result, Get(run));
  ABX_ASSIGN_OR_RETURN(const fs::path file, StoredPatch(*context_, result));
  return StreamFile(file, [&out](std::string_view piece) { return CallHost(out, piece); });
}

}  // namespace agentbox
