#include "session/work_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/thread.h"
#include "project/stored_work.h"
#include "workspace/patch.h"
#include "workspace/users_files.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

// Empty if there are none.
std::string DescribeUncommitted(const fs::path& root) {
  const std::string status = Git::InCheckout(root).Run({"status", "--porcelain"}).value_or("");
  Strings paths;
  // Each line is two letters of status, a space and the path.
  for (const std::string_view line : Fields(status, '\n')) {
    if (!line.ends_with("agentbox.toml")) paths.emplace_back(line.substr(3));
  }
  return paths.empty() ? ""
                       : Cat("the agent gets the last commit, without your uncommitted changes to ",
                             NameSome(paths), "; --dirty includes them");
}

// Makes the uncommitted changes, or an earlier run's, part of the base. Nothing if there are none.
absl::StatusOr<std::optional<PatchSummary>> TakeSnapshot(const CopyPlan& plan,
                                                         WorkspaceMaker& maker,
                                                         const Redactor& redactor,
                                                         const fs::path& file) {
  if (!plan.dirty && plan.snapshot.empty()) return std::nullopt;
  const Modules& modules = maker.modules();
  ABX_LET(const std::string tree, plan.snapshot.empty()
                                      ? UncommittedTree(modules)
                                      : PatchedTree(modules, modules.base(), plan.snapshot, ""));
  ABX_LET(PatchSummary snapshot, TakePatch(modules, modules.base(), tree, redactor, file));
  if (snapshot.file_count == 0) return std::nullopt;
  ABX_TRY(maker.Rebase(tree));
  return snapshot;
}

}  // namespace

absl::StatusOr<WorkCopy> WorkCopy::Make(const CopyPlan& plan, const RunDirectory& directory,
                                        const Redactor& redactor, RunResult& summary) {
  std::string uncommitted;
  ABX_LET(std::jthread asking, StartThread([&] {
            if (plan.warn_uncommitted) uncommitted = DescribeUncommitted(plan.source.root);
          }));
  ABX_LET(Modules modules, Modules::Open(plan.source, directory.scratch()));
  ABX_LET(WorkspaceMaker maker,
          WorkspaceMaker::Create(std::move(modules), plan.history, plan.filters, plan.spares));
  ABX_LET(summary.snapshot, TakeSnapshot(plan, maker, redactor, directory.snapshot()));
  ABX_TRY(maker.Include(plan.include));

  std::string tree = maker.base();
  if (!plan.patch.empty()) {
    ABX_LET(tree, PatchedTree(maker.modules(), tree, directory.given(), plan.tree));
    // The work cannot be recovered without it.
    ABX_LET(const UniqueFd given, OpenFile(directory.given(), O_RDONLY));
    fdatasync(given.get());
  }
  ABX_TRY(maker.CheckOut(directory.workspace(), tree));
  ABX_LET(Outset outset, Outset::Of(maker, directory.workspace(), tree));

  asking.join();
  if (!uncommitted.empty()) summary.warnings.push_back(uncommitted);
  for (const std::string& caveat : maker.caveats()) summary.warnings.push_back(caveat);
  return WorkCopy(directory, std::move(maker), std::move(outset));
}

absl::StatusOr<std::string> WorkCopy::NoteSetUp() {
  ABX_TRY(outset_.NoteSetUp(directory_.workspace()));
  return FirstChangedFile(maker_.modules(), outset_, directory_.workspace());
}

absl::Status WorkCopy::Follow(const WorkCopy& parent, const Strings& retimed) {
  ABX_TRY(outset_.Inherit(directory_.workspace(), parent.outset_, parent.directory_.workspace(),
                          retimed));
  return MarkOutset();
}

absl::StatusOr<Strings> WorkCopy::Save(const State& state, const Redactor& redactor, bool stays,
                                       RunResult& summary) {
  ABX_LET(SavedWork work, SaveWork(state, directory_, maker_.modules(), maker_.base(), outset_,
                                   redactor, stays, summary));
  final_tree_ = work.tree;
  // Before the checks get their copy, so that the disk never has both.
  const fs::path workspace = directory_.workspace();
  (stays ? RemoveRepositories(workspace) : maker_.Discard(workspace)).IgnoreError();
  return std::move(work.warnings);
}

}  // namespace agentbox
