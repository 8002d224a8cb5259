#include "run/stored_work.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/trees.h"
#include "box/supervisor.h"
#include "privacy/json_redactor.h"
#include "run/plan.h"
#include "run/run_directory.h"
#include "run/summary.h"
#include "workspace/patch.h"
#include "workspace/users_files.h"

namespace agentbox {
namespace {

absl::Status RunUnrecorded(const State& state, const fs::path& workspace,
                           std::vector<std::string> argv, const fs::path& home) {
  ABX_ASSIGN_OR_RETURN(
      const Box box,
      BoxAccess::Start(
          {.argv = std::move(argv),
           .programs = {"git"},
           .workspace = workspace,
           .home = home,
           .limits = {.output = size_t{16} << 20, .timeout = absl::Minutes(5)}},
          {.own_workspace = true, .own_home = true, .private_paths = PrivatePaths(state)}, {}));
  return box.Wait().status();
}

// The run's own redactor went with its process. This one has those of its secrets that can be had.
absl::StatusOr<Redactor> RedactorAfterwards(const Runs::Context& context, RunResult& run) {
  const Manifest& manifest = context.project.manifest;
  RedactorOptions options = manifest.redaction;
  for (const KeyDelivery& key : run.deliveries) {
    if (key.by == "broker") continue;
    std::string value = NamedSecret(context.state, key.name);
    if (const auto spec = manifest.secrets.find(key.name);
        spec != manifest.secrets.end() && context.CheckReady().ok())
      value = FetchSecret(context.state, key.name, spec->second).value_or(value);
    if (value.empty()) {
      run.warnings.push_back(
          Cat("the patch was not searched for ", key.name, ", whose value is no longer known"));
    } else {
      options.secrets.push_back(std::move(value));
    }
  }
  return Redactor::Create(options);
}

absl::StatusOr<Outset> OutsetAfterwards(const fs::path& directory, const Modules& modules,
                                        const std::string& base) {
  const fs::path file = RunDirectory::OutsetIn(directory);
  if (Exists(file)) {
    ABX_ASSIGN_OR_RETURN(Outset outset, Outset::Load(file));
    if (const fs::path given = RunDirectory::GivenIn(directory); Exists(given))
      ABX_RETURN_IF_ERROR(PatchedTree(modules, base, given, "").status());
    return outset;
  }
  // A run of release 0.1 left no stamps, so every file has to be read.
  Outset outset{.tree = base};
  ABX_ASSIGN_OR_RETURN(const TreeEntries files, ListTree(modules.git(), base));
  for (const auto& [name, entry] : files) outset.stamps[name] = {.directory = entry.is_submodule()};
  ABX_ASSIGN_OR_RETURN(outset.histories[""], CopiedHistory::Choose(modules, 0, {}));
  return outset;
}

absl::Status Recover(const Runs::Context& context, const fs::path& directory, RunResult& run) {
  absl::StatusOr<Repository> source = Repository::Open(context.project.root, run.base_commit);
  if (!source.ok()) source = Repository::Open(run.project, run.base_commit);
  ABX_RETURN_IF_ERROR(source.status());
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, RedactorAfterwards(context, run));
  // After a power cut, the store that the run had may not be whole.
  ABX_ASSIGN_OR_RETURN(const ScratchDirectory scratch, ScratchDirectory::In(directory));
  ABX_ASSIGN_OR_RETURN(const Modules modules, Modules::Open(*source, scratch.path()));
  std::string base = modules.base();
  if (const fs::path snapshot = RunDirectory::SnapshotIn(directory); Exists(snapshot)) {
    ABX_ASSIGN_OR_RETURN(base, PatchedTree(modules, base, snapshot, ""));
    if (!run.snapshot && base != modules.base()) {
      ABX_ASSIGN_OR_RETURN(run.snapshot,
                           TakePatch(modules, modules.base(), base, redactor, snapshot));
    }
  }
  ABX_ASSIGN_OR_RETURN(const Outset outset, OutsetAfterwards(directory, modules, base));
  return SaveWork(context.state, directory, modules, base, outset, redactor,
                  /*workspace_stays=*/false, run)
      .status();
}

}  // namespace

absl::StatusOr<SavedWork> SaveWork(const State& state, const fs::path& directory,
                                   const Modules& modules, const std::string& base,
                                   const Outset& outset, const Redactor& redactor,
                                   bool workspace_stays, RunResult& result) {
  const WorkPlaces places{RunDirectory::WorkspaceIn(directory), RunDirectory::KeptIn(directory),
                          workspace_stays};
  ABX_ASSIGN_OR_RETURN(
      const TakenWork work,
      TakeWork(modules, outset, places,
               std::bind_front(RunUnrecorded, std::cref(state), places.workspace)));
  RunResult saved{.snapshot = result.snapshot, .warnings = result.warnings, .kept = work.kept};
  saved.warnings.insert(saved.warnings.end(), work.warnings.begin(), work.warnings.end());
  ABX_ASSIGN_OR_RETURN(const PatchSummary patch, TakePatch(modules, base, work.tree, redactor,
                                                           RunDirectory::PatchIn(directory)));
  saved.patch = patch;
  // The patch has these too, and a secret is best kept in as few places as can be.
  for (const PatchFinding& finding : patch.findings) {
    if (finding.rule == "granted" && IsFileBeneath(places.kept / "files", finding.path))
      unlink((places.kept / "files" / finding.path).c_str());
  }
  ABX_ASSIGN_OR_RETURN(const RedactedJson summary, JsonRedactor::Own(redactor, SummaryOf(saved)));
  ABX_RETURN_IF_ERROR(ReplaceFile(RunDirectory::UnrecordedIn(directory), summary.json(), 0600));
  result.patch = saved.patch;
  result.kept = saved.kept;
  return SavedWork{work.tree, work.warnings};
}

void AddUnrecordedWork(const fs::path& directory, RunResult& result) {
  if (result.patch || result.base_commit.empty() || result.status == RunStatus::kRunning) return;
  const absl::StatusOr<Json> summary =
      Json::Parse(ReadFile(RunDirectory::UnrecordedIn(directory), size_t{16} << 20).value_or(""));
  if (!summary.ok()) return;
  const RunResult saved = ResultFrom(*summary);
  result.snapshot = saved.snapshot;
  result.patch = saved.patch;
  result.kept = saved.kept;
  result.warnings = saved.warnings;
  result.recovered = true;
}

bool HasUnsavedWork(const fs::path& directory, const RunResult& run) {
  // With a store and no outset, the copy was not yet whole. Release 0.1 wrote neither.
  return !run.patch && run.status != RunStatus::kRunning && !run.base_commit.empty() &&
         Exists(RunDirectory::WorkspaceIn(directory)) &&
         (Exists(RunDirectory::OutsetIn(directory)) ||
          !Exists(RunDirectory::ScratchIn(directory) / "store-0"));
}

absl::StatusOr<RunResult> WithWork(const Runs::Context& context, RunResult run) {
  const fs::path directory = context.RunDirectory(run.id);
  if (!HasUnsavedWork(directory, run)) return run;
  const std::string failing = Cat("run ", run.id, " was interrupted, and its files in ",
                                  RunDirectory::WorkspaceIn(directory), " cannot be made a patch");
  const absl::StatusOr<UniqueFd> lock = LockFile(directory / "recovering");
  ABX_RETURN_IF_ERROR(Explain(failing, lock.status()));
  if (!Exists(RunDirectory::UnrecordedIn(directory))) {
    RunResult saved = run;
    ABX_RETURN_IF_ERROR(Explain(failing, Recover(context, directory, saved)));
    RemoveTree(RunDirectory::ScratchIn(directory)).IgnoreError();
  }
  AddUnrecordedWork(directory, run);
  return run;
}

void KeepOnlyUnsavedWork(const fs::path& directory) {
  const fs::path scratch = RunDirectory::ScratchIn(directory);
  for (const std::string& name :
       ListDirectory(AT_FDCWD, scratch).value_or(std::vector<std::string>())) {
    if (const fs::path path = scratch / name; path != RunDirectory::WorkspaceIn(directory) &&
                                              path != RunDirectory::OutsetIn(directory) &&
                                              path != RunDirectory::GivenIn(directory))
      RemoveTree(path).IgnoreError();
  }
}

}  // namespace agentbox
