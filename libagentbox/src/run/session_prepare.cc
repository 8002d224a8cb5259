// A session's workspace and HOME, up to the moment when work can start.

#include <fcntl.h>
#include <sys/file.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/trees.h"
#include "box/workspace_scan.h"
#include "run/session_impl.h"
#include "workspace/patch.h"

namespace agentbox {

using enum SessionOptions::Workspace;

absl::Status Session::Impl::KeepHomeOnDisk() {
  if (home_.empty()) home_ = directory_.scratch() / "home";
  return MakePrivateDirectories(home_);
}

absl::Status Session::Impl::PrepareHome() {
  // One command needs no directory: its HOME stays in memory, and nothing unredacted reaches the
  // disk.
  if (!plan_.policy.persistent_home || plan_.kind == "rerun")
    return plan_.kind == "session" ? KeepHomeOnDisk() : absl::OkStatus();
  const std::string owner = Cat(context_->project.root, '\0', result_.agent);
  home_ = context_->state.directory() / "homes" / ToHex(AsBytes(Sha256::Of(owner))).substr(0, 32);
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(home_));
  // Agents keep databases there that two of them must not share.
  ABX_ASSIGN_OR_RETURN(home_lock_, OpenFile(Cat(home_, ".lock"), O_WRONLY | O_CREAT));
  if (flock(home_lock_.get(), (result_.agent.empty() ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return absl::OkStatus();
  return Unready(
      "another run is using this agent's persistent HOME; wait for it, or set box.home = "
      "\"ephemeral\"");
}

absl::Status Session::Impl::SaveSnapshot(WorkspaceMaker& maker) {
  const fs::path& inherited = plan_.heritage.snapshot;
  if (!plan_.options.origin.dirty && inherited.empty()) return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(const std::string tree,
                       inherited.empty() ? maker.UncommittedTree() : maker.PatchedTree(inherited));
  ABX_ASSIGN_OR_RETURN(const PatchSummary snapshot,
                       TakePatch(maker.git(), maker.base(), tree, recorder_.redactor(),
                                 RunDirectory::SnapshotIn(directory_.path())));
  if (snapshot.file_count == 0) return absl::OkStatus();
  Amend([&snapshot](RunResult& result) { result.snapshot = snapshot; });
  return maker.Rebase(tree);
}

absl::Status Session::Impl::Copy(const Repository& source) {
  const Manifest& manifest = context_->project.manifest;
  const Origin& origin = plan_.options.origin;
  const Heritage& heritage = plan_.heritage;
  ABX_RETURN_IF_ERROR(recorder_.Tell(Progress::Kind::kPhase,
                                     Cat("Copying commit ", source.head.substr(0, 12),
                                         origin.dirty ? " and your uncommitted changes" : "")));
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory_.scratch()));
  ABX_ASSIGN_OR_RETURN(WorkspaceMaker maker,
                       WorkspaceMaker::Create(source, directory_.scratch(), manifest.history));
  ABX_RETURN_IF_ERROR(SaveSnapshot(maker));
  std::vector<std::string> include = manifest.include;
  include.insert(include.end(), origin.include.begin(), origin.include.end());
  ABX_RETURN_IF_ERROR(maker.Include(include));
  if (origin.base.empty() && !origin.dirty) maker.NoteUncommitted();
  ABX_RETURN_IF_ERROR(maker.CheckOut(workspace_, heritage.patch, heritage.tree));
  for (const std::string& caveat : maker.Caveats()) ABX_RETURN_IF_ERROR(Warn(caveat));
  if (!IsDirectory(workspace_ / plan_.directory)) {
    ABX_RETURN_IF_ERROR(
        Warn(Cat("the copy has no ", plan_.directory, ", so work starts at its root")));
    for (CheckResult& step : result_.checks) {
      if (step.directory == plan_.directory) step.directory.clear();
    }
    result_.directory = plan_.directory = "";
  }
  maker_ = std::move(maker);
  return absl::OkStatus();
}

absl::Status Session::Impl::RunBaseline(WorkspaceMaker& maker) {
  const Site site{directory_.scratch() / "baseline", directory_.scratch() / "baseline-home",
                  Site::Kind::kPristine};
  ABX_RETURN_IF_ERROR(maker.CheckOut(site.workspace));
  std::vector<CheckResult> steps = result_.checks;
  ABX_ASSIGN_OR_RETURN(const RunStatus status, checker().Check(site, steps, "baseline"));
  Amend([&steps](RunResult& result) { result.baseline = steps; });
  for (const fs::path& path : {site.workspace, site.home}) RemoveTree(path).IgnoreError();
  return status == RunStatus::kPassed ? Warn("the checks pass without the patch too")
                                      : absl::OkStatus();
}

absl::Status Session::Impl::SetUp(WorkspaceMaker& maker) {
  if (plan_.kind == "rerun" || plan_.steps.empty() || !plan_.steps[0].setup)
    return absl::OkStatus();
  // Its HOME is a new one too, so that nothing an agent left can reach the cache.
  const Site site{workspace_, directory_.scratch() / "setup-home",
                  plan_.heritage.patch.empty() ? Site::Kind::kPristine : Site::Kind::kPatched};
  ABX_ASSIGN_OR_RETURN(const Checker::Prepared prepared, checker().SetUp(site, plan_.steps));
  ABX_RETURN_IF_ERROR(maker.Ignore(prepared.added));
  if (!prepared.changed.empty())
    ABX_RETURN_IF_ERROR(
        Warn(Cat("the set-up changed ", prepared.changed, ", which will be in the patch")));
  if (prepared.status != RunStatus::kPassed && !executor_.cancelled())
    ABX_RETURN_IF_ERROR(Warn("the set-up failed, so the work starts without it"));
  ABX_RETURN_IF_ERROR(KeepHomeOnDisk());
  return WalkTree(site.home, [&](const fs::path& name, const struct stat& /*status*/) {
    return !IsVacant(home_, name) ||
           rename((site.home / name).c_str(), (home_ / name).c_str()) != 0;
  });
}

absl::Status Session::Impl::Prepare() {
  for (const std::string& warning : plan_.policy.warnings) ABX_RETURN_IF_ERROR(Warn(warning));
  if (mode() == kInPlace) repositories_before_ = ScanWorkspace(workspace_).repositories;
  if (mode() == kEmpty) ABX_RETURN_IF_ERROR(MakePrivateDirectories(workspace_));
  if (plan_.repository) ABX_RETURN_IF_ERROR(Copy(*plan_.repository));
  prepared_ = true;
  if (maker_ && plan_.options.baseline) ABX_RETURN_IF_ERROR(RunBaseline(*maker_));
  if (maker_) ABX_RETURN_IF_ERROR(SetUp(*maker_));
  return recorder_.DeliverEvents();
}

}  // namespace agentbox
