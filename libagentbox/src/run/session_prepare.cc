// A session's workspace and HOME, up to the moment when work can start.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/thread.h"
#include "base/trees.h"
#include "run/session_impl.h"
#include "workspace/patch.h"
#include "workspace/users_files.h"
#include "workspace/work.h"

namespace agentbox {

using enum SessionOptions::Workspace;

namespace {

std::vector<std::string> Both(std::vector<std::string> first,
                              const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The manifest's patterns start where it lies, as those of a .gitignore do.
std::vector<std::string> ProtectedPaths(const Project& project) {
  const std::string home = project.RelativePath(project.file.parent_path());
  std::vector<std::string> patterns = project.manifest.protect;
  for (std::string& pattern : patterns) {
    std::string_view rest = pattern;
    const std::string_view sign = Consume(rest, "!") ? "!" : "";
    const bool anchored =
        Consume(rest, "./") || Consume(rest, "/") || rest.find('/') < rest.size() - 1;
    if (!home.empty()) pattern = Cat(sign, '/', home, anchored ? "/" : "/**/", rest);
  }
  return patterns;
}

// Empty if there are none.
std::string DescribeUncommitted(const fs::path& root) {
  const std::string status = Git::InCheckout(root).Run({"status", "--porcelain"}).value_or("");
  std::vector<std::string> paths;
  // Each line is two letters of status, a space and the path.
  for (const std::string_view line : Fields(status, '\n')) {
    if (!line.ends_with("agentbox.toml")) paths.emplace_back(line.substr(3));
  }
  return paths.empty() ? ""
                       : Cat("the agent gets the last commit, without your uncommitted changes to ",
                             NameSome(paths), "; --dirty includes them");
}

}  // namespace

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
  const fs::path& inherited = plan_.parent.snapshot;
  if (!plan_.options.origin.dirty && inherited.empty()) return absl::OkStatus();
  const Modules& modules = maker.modules();
  ABX_ASSIGN_OR_RETURN(const std::string tree,
                       inherited.empty() ? UncommittedTree(modules)
                                         : PatchedTree(modules, modules.base(), inherited, ""));
  ABX_ASSIGN_OR_RETURN(const PatchSummary snapshot,
                       TakePatch(modules, modules.base(), tree, recorder_.redactor(),
                                 RunDirectory::SnapshotIn(directory_.path())));
  if (snapshot.file_count == 0) return absl::OkStatus();
  Amend([&snapshot](RunResult& result) { result.snapshot = snapshot; });
  return maker.Rebase(tree);
}

absl::Status Session::Impl::Copy(const Repository& source) {
  const Manifest& manifest = context_->project.manifest;
  const Origin& origin = plan_.options.origin;
  const ParentRun& parent = plan_.parent;
  ABX_RETURN_IF_ERROR(recorder_.Tell(Progress::Kind::kPhase,
                                     Cat("Copying commit ", source.head.substr(0, 12),
                                         origin.dirty ? " and your uncommitted changes" : "")));
  std::string uncommitted;
  ABX_ASSIGN_OR_RETURN(std::jthread asking, StartThread([&] {
                         if (origin.base.empty() && !origin.dirty)
                           uncommitted = DescribeUncommitted(source.root);
                       }));
  ABX_ASSIGN_OR_RETURN(Modules modules, Modules::Open(source, directory_.scratch()));
  ABX_ASSIGN_OR_RETURN(
      WorkspaceMaker maker,
      WorkspaceMaker::Create(std::move(modules), {manifest.history, manifest.history_to_tag},
                             Both(manifest.filters, origin.filters)));
  ABX_RETURN_IF_ERROR(SaveSnapshot(maker));
  ABX_RETURN_IF_ERROR(maker.Include(Both(manifest.include, origin.include)));
  std::string tree = maker.base();
  if (!parent.patch.empty()) {
    ABX_ASSIGN_OR_RETURN(tree, PatchedTree(maker.modules(), tree, parent.patch, parent.tree));
    // The work cannot be recovered without it.
    ABX_ASSIGN_OR_RETURN(const UniqueFd given, OpenFile(parent.patch, O_RDONLY));
    fdatasync(given.get());
  }
  ABX_RETURN_IF_ERROR(maker.CheckOut(workspace_, tree));
  ABX_ASSIGN_OR_RETURN(outset_, Outset::Of(maker, workspace_, tree));
  asking.join();
  if (!uncommitted.empty()) ABX_RETURN_IF_ERROR(Warn(uncommitted));
  for (const std::string& caveat : maker.caveats()) ABX_RETURN_IF_ERROR(Warn(caveat));
  Amend([&](RunResult& result) {
    result.protect = Both(parent.protect, ProtectedPaths(context_->project));
  });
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
  ABX_RETURN_IF_ERROR(maker.CheckOut(site.workspace, maker.base()));
  std::vector<CheckResult> steps = result_.checks;
  ABX_ASSIGN_OR_RETURN(const RunStatus status, checker().Check(site, steps, "baseline"));
  Amend([&steps](RunResult& result) { result.baseline = steps; });
  for (const fs::path& path : {site.workspace, site.home}) RemoveTree(path).IgnoreError();
  return status == RunStatus::kPassed ? Warn("the checks pass without the patch too")
                                      : absl::OkStatus();
}

absl::Status Session::Impl::SetUp(const WorkspaceMaker& maker) {
  if (plan_.kind == "rerun" || plan_.steps.empty() || !plan_.steps[0].setup)
    return absl::OkStatus();
  // Its HOME is a new one too, so that nothing an agent left can reach the cache.
  const Site site{workspace_, directory_.scratch() / "setup-home",
                  plan_.parent.patch.empty() ? Site::Kind::kPristine : Site::Kind::kPatched};
  const absl::StatusOr<RunStatus> status = checker().SetUp(site, plan_.steps);
  // However it ended, what it made is not work.
  ABX_RETURN_IF_ERROR(outset_.NoteSetUp(workspace_));
  ABX_RETURN_IF_ERROR(status.status());
  ABX_ASSIGN_OR_RETURN(const std::string changed,
                       FirstChangedFile(maker.modules(), outset_, workspace_));
  if (!changed.empty())
    ABX_RETURN_IF_ERROR(Warn(Cat("the set-up changed ", changed, ", which will be in the patch")));
  if (*status != RunStatus::kPassed && !executor_.cancelled())
    ABX_RETURN_IF_ERROR(Warn("the set-up failed, so the work starts without it"));
  ABX_RETURN_IF_ERROR(KeepHomeOnDisk());
  return WalkTree(site.home, [&](const fs::path& name, const struct stat& /*status*/) {
    return !IsVacant(home_, name) ||
           rename((site.home / name).c_str(), (home_ / name).c_str()) != 0;
  });
}

absl::Status Session::Impl::Prepare() {
  for (const std::string& warning : plan_.policy.warnings) ABX_RETURN_IF_ERROR(Warn(warning));
  if (mode() == kEmpty) ABX_RETURN_IF_ERROR(MakePrivateDirectories(workspace_));
  if (plan_.repository) ABX_RETURN_IF_ERROR(Copy(*plan_.repository));
  prepared_ = true;
  if (maker_ && plan_.options.baseline) ABX_RETURN_IF_ERROR(RunBaseline(*maker_));
  if (maker_) {
    ABX_RETURN_IF_ERROR(SetUp(*maker_));
    ABX_RETURN_IF_ERROR(outset_.Save(RunDirectory::OutsetIn(directory_.path())));
  }
  return recorder_.DeliverEvents();
}

}  // namespace agentbox
