#include "session/step_workspace.h"

#include "base/trees.h"
#include "project/plain_work.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kMaxComparedTests = 200;
constexpr uint64_t kMaxComparedTestLines = 20000;

fs::path StepScratch(const RecordedSession& session) {
  return session.directory().scratch() / "steps";
}

absl::StatusOr<std::string> ChangesToTests(const Git& git, const std::string& before,
                                           const std::string& after,
                                           const std::vector<StepFile>& files) {
  Strings words = {"diff-tree", "-r", "-M", "-p", "-U0", "--no-prefix", before, after, "--"};
  const size_t none = words.size();
  for (const StepFile& file : files) {
    // Rust has tests beside the code.
    if ((!IsTestFile(file.path) && !file.path.ends_with(".rs")) ||
        file.lines_added + file.lines_removed > kMaxComparedTestLines ||
        words.size() > none + kMaxComparedTests)
      continue;
    words.push_back(":(literal)" + file.path);
    if (!file.from.empty()) words.push_back(":(literal)" + file.from);
  }
  return words.size() == none ? "" : git.WithSetting("core.quotePath", "false").Run(words);
}

}  // namespace

template <typename Result>
Result StepWorkspace::Attempt(const std::function<absl::StatusOr<Result>()>& work) {
  if (failed_) return {};
  absl::StatusOr<Result> result = work();
  if (result.ok()) return *std::move(result);
  if (!failed_.exchange(true)) {
    session_.Warn(Cat("the files of later steps are not saved: ", result.status().message()))
        .IgnoreError();
  }
  return {};
}

absl::Status StepWorkspace::Open() {
  if (modules_ != nullptr) return absl::OkStatus();
  if (std::optional<WorkCopy>& copy = session_.copy()) {
    ABX_TRY(copy->CatchUp());
    ABX_LET(outset_, copy->OwnOutset());
    modules_ = &copy->maker().modules();
    return absl::OkStatus();
  }
  ABX_LET(const Repository empty, EmptyRepository(StepScratch(session_) / "base"));
  ABX_LET(Modules modules, Modules::Open(empty, StepScratch(session_)));
  outset_.tree = modules.base();
  modules_ = &own_modules_.emplace(std::move(modules));

  return absl::OkStatus();
}

absl::StatusOr<const Modules*> StepWorkspace::OpenedModules() {
  const std::lock_guard lock(mutex_);
  ABX_TRY(Open());
  return modules_;
}

absl::StatusOr<ChangeCatcher*> StepWorkspace::Catcher() {
  if (catcher_) return &*catcher_;
  ABX_TRY(Open());
  const fs::path spool = StepScratch(session_) / "spool";
  ABX_TRY(MakePrivateDirectories(spool));
  ChangeCatcher& catcher =
      catcher_.emplace(*modules_, outset_, spool, session_.plan().in_place ? IsUsersOwn : nullptr);
  ABX_LET(const UniqueFd root, open_root_());
  catcher.watch().Look(root.get());
  return &catcher;
}

void StepWorkspace::Prepare() {
  const std::lock_guard lock(mutex_);
  Attempt<ChangeCatcher*>([this] { return Catcher(); });
}

CaughtChanges StepWorkspace::Catch() {
  const std::lock_guard lock(mutex_);
  return Attempt<CaughtChanges>([this]() -> absl::StatusOr<CaughtChanges> {
    ABX_LET(ChangeCatcher* const catcher, Catcher());
    ABX_LET(const UniqueFd root, open_root_());
    return catcher->Catch(root.get());
  });
}

bool StepWorkspace::Stirred() {
  const std::lock_guard lock(mutex_);
  return Attempt<bool>([this]() -> absl::StatusOr<bool> {
    ABX_LET(ChangeCatcher* const catcher, Catcher());
    ABX_LET(const UniqueFd root, open_root_());
    return catcher->watch().Stirred(root.get());
  });
}

void StepWorkspace::Absorb(const CaughtChanges& caught) {
  left_out_.insert(caught.left_out.begin(), caught.left_out.end());
  if (caught.gone.empty() && caught.written.empty() && caught.rules.empty()) return;
  Attempt<bool>([&]() -> absl::StatusOr<bool> {
    ABX_LET(const Modules* const modules, OpenedModules());
    const fs::path files = StepScratch(session_) / "files";
    ABX_TRY(MakePrivateDirectories(files));
    StepStager& stager = stager_ ? *stager_ : stager_.emplace(*modules, outset_, files);
    ABX_TRY(stager.Absorb(caught));
    return true;
  });
}

absl::StatusOr<StepWorkspace::Saved> StepWorkspace::MoveTo(const Modules& modules,
                                                           const std::string& tree, Saved saved) {
  const std::string before = tree_;
  tree_ = tree;
  ABX_LET(saved.tree, modules.Recorded(tree));
  ABX_LET(saved.files, CountChanges(modules.git(), before, tree));
  ABX_LET(saved.test_changes, ChangesToTests(modules.git(), before, tree, saved.files));
  return saved;
}

absl::StatusOr<StepWorkspace::Saved> StepWorkspace::Store(const Modules& modules) {
  Saved saved{.left_out = {left_out_.begin(), left_out_.end()}};
  ever_left_out_.merge(left_out_);
  left_out_.clear();
  if (!stager_ || !stager_->has_news()) return MoveTo(modules, tree_, std::move(saved));
  StepStager& stager = *stager_;
  ABX_LET(const StepStager::Staged staged, stager.Stage());
  if (!objects_) {
    ABX_LET(ObjectFile opened, ObjectFile::Open(session_.directory().step_savepoints(),
                                                session_.plan().policy.box.limits.disk));
    objects_.emplace(std::move(opened));
  }
  ABX_LET(const std::optional<Hash> id,
          SaveStep(modules.git(), tree_, staged, stager.files(), *objects_));
  if (id) saved.savepoint = SavepointId(*id);
  return MoveTo(modules, staged.tree, std::move(saved));
}

StepWorkspace::Saved StepWorkspace::Start() {
  return Attempt<Saved>([this]() -> absl::StatusOr<Saved> {
    ABX_LET(const Modules* const modules, OpenedModules());
    tree_ = outset_.tree;
    if (session_.copy()) return MoveTo(*modules, tree_, {});
    ABX_LET(Saved saved, Store(*modules));
    return Saved{saved.tree, saved.savepoint, false, {}, saved.left_out};
  });
}

StepWorkspace::Saved StepWorkspace::Save() {
  return Attempt<Saved>([this]() -> absl::StatusOr<Saved> {
    ABX_LET(const Modules* const modules, OpenedModules());
    return Store(*modules);
  });
}

StepWorkspace::Saved StepWorkspace::Stay() {
  return Attempt<Saved>([this]() -> absl::StatusOr<Saved> {
    ABX_LET(const Modules* const modules, OpenedModules());
    return MoveTo(*modules, tree_, {});
  });
}

bool StepWorkspace::Lacks(const std::string& name) const {
  return ever_left_out_.contains(name) || (stager_ && stager_->IsIgnored(name));
}

void StepWorkspace::Release() {
  if (session_.copy()) RemoveTree(StepScratch(session_)).IgnoreError();
}

StepWorkspace::Saved StepWorkspace::Last() {
  std::optional<WorkCopy>& copy = session_.copy();
  if (!copy) return Save();
  if (copy->final_tree().empty() || tree_.empty()) return {};
  return MoveTo(copy->maker().modules(), copy->final_tree(), {.last = true}).value_or(Saved());
}

}  // namespace agentbox
