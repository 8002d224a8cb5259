// Bringing a run's work into the user's repository, or into a new one.

#include "workspace/apply.h"

#include <fcntl.h>

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/trees.h"
#include "base/unicode.h"
#include "box/workspace_scan.h"
#include "journal/checkpoint.h"
#include "project/plain_work.h"
#include "project/stored_work.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

// A run's base and result as flat trees, among the objects of a repository that has its commit.
struct RunTrees {
  static absl::StatusOr<RunTrees> Of(const ProjectStore& store, const RunResult& run,
                                     const fs::path& patch, const Repository& source,
                                     const fs::path& place) {
    ABX_LET(ScratchDirectory scratch, ScratchDirectory::In(place));
    ABX_LET(Modules modules, Modules::Open(source, scratch.path()));
    std::string base = modules.base();
    if (run.snapshot) {
      const fs::path snapshot = store.runs.Directory(run.id).snapshot();
      ABX_TRY(CheckPatch(snapshot, *run.snapshot));
      ABX_LET(base, PatchedTree(modules, base, snapshot, run.snapshot->tree));
    }
    ABX_LET(std::string result,
            PatchedTree(modules, base, patch, run.patch.value_or(PatchSummary()).tree));
    return RunTrees{std::move(scratch), std::move(modules), std::move(base), std::move(result)};
  }

  ScratchDirectory scratch;
  Modules modules;
  std::string base;
  std::string result;
};

absl::StatusOr<RunTrees> TreesHere(const ProjectStore& store, const RunResult& run,
                                   bool allow_secrets) {
  ABX_LET(const fs::path patch, store.runs.PatchToShare(run, allow_secrets));
  if (run.base_commit.empty())
    return Unready("run ", run.id, " started from no commit; use `abx apply` without --branch");
  const absl::StatusOr<Repository> source = Repository::Open(store.project->root, run.base_commit);
  if (!source.ok()) {
    return Unready("run ", run.id, " started from a commit that is not here; apply it in ",
                   run.project, ", or get its files with `abx checkout`");
  }
  return RunTrees::Of(store, run, patch, *source, store.runs.Directory(run.id).path());
}

// Only keeps `prune` from asking, so a state that cannot be written is no failure.
void Mark(const fs::path& file) { WriteScratchFile(file, "").IgnoreError(); }

std::string MessageFor(const RunResult& result, const Checkpoint& checkpoint) {
  const std::string task = EscapeForTerminal(Trim(result.task));
  const std::string first(Trim(TruncateUtf8(task.substr(0, task.find('\n')), 72)));
  // A receipt does not vouch for a patch that was taken afterwards.
  return Cat(first.empty() ? "Apply run " + result.id : first, first == task ? "" : "\n\n" + task,
             "\n\nAgentbox-Run: ", result.id,
             result.recovered ? ""
                              : Cat("\nAgentbox-Receipt: sha256:", ToHex(AsBytes(checkpoint.root)),
                                    "\nAgentbox-Signer: ", checkpoint.signer.did()),
             '\n');
}

// The untracked files of the snapshot, as removals. One that the agent went on to change is part of
// its work, unless it is known for holding secrets.
absl::StatusOr<TreeEntries> CarriedOnly(const RunTrees& trees) {
  ABX_LET(const Strings untracked, UntrackedIn(trees.modules, trees.base));
  ABX_LET(const std::vector<TreeChange> patch,
          CompareTrees(trees.modules.git(), trees.base, trees.result));
  TreeEntries carried;
  for (const std::string& name : untracked) carried[name] = {};
  for (const TreeChange& change : patch) {
    if (change.after.exists() && !IsEnvFile(fs::path(change.path).filename().native()))
      carried.erase(change.path);
  }
  return carried;
}

absl::StatusOr<Strings> WriteCheckout(const ProjectStore& store, const RunResult& run,
                                      const fs::path& into) {
  ABX_LET(const fs::path patch, store.runs.PatchToShare(run, /*allow_secrets=*/true));
  if (run.base_commit.empty()) return WriteSavepoint(store.runs.Directory(run.id), "", into);
  const fs::path kept = store.runs.Directory(run.id).kept();
  absl::StatusOr<Repository> source = Repository::Open(run.project, run.base_commit);
  if (!source.ok()) source = Repository::Open(store.project->root, run.base_commit);
  if (!source.ok() && !Exists(kept)) return source.status();
  Strings warnings;
  if (source.ok()) {
    ABX_LET(const RunTrees trees, RunTrees::Of(store, run, patch, *source, into.parent_path()));
    ABX_LET(warnings, RestoreWork(&trees.modules, trees.result, kept, into));
  } else {
    ABX_LET(warnings, RestoreWork(nullptr, "", kept, into));
    warnings.insert(warnings.begin(),
                    Cat("commit ", run.base_commit, " is neither here nor in ", run.project,
                        ", so there are only the files that the run wrote"));
  }
  if (!run.kept.empty() && !Exists(kept))
    warnings.emplace_back("what the patch left out is not stored here");
  return warnings;
}

// Without a commit there is no base to merge from, so the patch must fit as it is.
absl::StatusOr<Strings> ApplyPlainRun(const ProjectStore& store, const RunResult& run,
                                      bool allow_secrets) {
  ABX_LET(const fs::path patch, store.runs.PatchToShare(run, allow_secrets));
  const RunDirectory directory = store.runs.Directory(run.id);
  if (run.project != store.project->root)
    return Unready("run ", run.id, " belongs to ", run.project, "; apply it there");
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(directory.path()));
  const absl::Status applied = ApplySavedPatch(patch, run.project, scratch.path());
  if (absl::IsAborted(applied) && Exists(directory.applied()))
    return absl::AbortedError("the patch was already applied, so nothing was changed");
  ABX_TRY(applied);
  Mark(directory.applied());
  return Strings();
}

}  // namespace

absl::StatusOr<Strings> MergeRun(const ProjectStore& store, std::string_view name,
                                 bool allow_secrets, bool markers) {
  ABX_LET(const RunResult run, ChooseRunWithWork(store, name));
  if (run.base_commit.empty()) return ApplyPlainRun(store, run, allow_secrets);
  ABX_LET(const RunTrees trees, TreesHere(store, run, allow_secrets));
  if (trees.base == trees.result) return Strings();
  ABX_LET(const CheckoutMerge merge,
          CheckoutMerge::Plan(trees.modules, trees.base, trees.result, "run-" + run.id));
  if (!merge.conflicts().empty() && !markers) {
    return absl::AbortedError(Cat("the patch no longer applies: it conflicts with your changes to ",
                                  NameSome(merge.conflicts()),
                                  ", so nothing was changed; `abx apply ", run.id,
                                  " --markers` writes both sides with conflict markers"));
  }
  ABX_TRY(merge.Write());
  // Of a binary file in conflict, only the user's side is there.
  if (merge.conflicts().empty()) Mark(store.runs.Directory(run.id).applied());
  if (merge.empty() && merge.conflicts().empty())
    return absl::AbortedError("the patch is already applied, so nothing was changed");
  return merge.conflicts();
}

absl::StatusOr<std::string> CommitRun(const ProjectStore& store, std::string_view run,
                                      const std::string& branch, bool allow_secrets) {
  ABX_LET(const RunResult result, ChooseRunWithWork(store, run));
  ABX_LET(const RunTrees trees, TreesHere(store, result, allow_secrets));
  ABX_LET(const StreamInfo stream, store.journal.Stream(result.id));
  ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
  ABX_LET(const TreeEntries carried, CarriedOnly(trees));
  std::vector<PlannedCommit> commits = {{trees.base, "Uncommitted changes before run " + result.id},
                                        {trees.result, MessageFor(result, checkpoint)}};
  for (PlannedCommit& commit : commits) {
    ABX_LET(commit.tree, EditTree(trees.modules.git(), commit.tree, carried));
  }
  ABX_LET(std::string commit, MakeBranch(trees.modules, branch, commits));
  Mark(store.runs.Directory(result.id).applied());
  return commit;
}

absl::StatusOr<Strings> CheckOutRun(const ProjectStore& store, std::string_view run,
                                    const fs::path& directory, const std::string& savepoint) {
  if (directory.empty()) return Invalid("name a directory to write the run's files to");
  const fs::path target = ResolveExisting(directory);
  std::error_code error;
  if (Exists(target) && !(IsDirectory(target) && fs::is_empty(target, error)))
    return absl::AlreadyExistsError(Cat(target, " is not empty; name a new directory"));
  ABX_LET(const RunResult result, ChooseRunWithWork(store, run));
  // It is made inside the target, which may be the caller's working directory or a mount.
  const bool made = fs::create_directories(target, error);
  if (error) return SystemError(error.value(), Cat("create ", target));
  const auto write = [&]() -> absl::StatusOr<Strings> {
    ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(target));
    ABX_LET(auto warnings, savepoint.empty() ? WriteCheckout(store, result, staging.path())
                                             : WriteSavepoint(store.runs.Directory(result.id),
                                                              savepoint, staging.path()));
    ABX_LET(const auto names, ListDirectory(AT_FDCWD, staging.path()));
    for (const std::string& name : names) {
      if (rename((staging.path() / name).c_str(), (target / name).c_str()) != 0)
        return Errno("create ", target / name);
    }
    return warnings;
  };
  absl::StatusOr<Strings> warnings = write();
  if (!warnings.ok() && made) fs::remove(target, error);
  if (warnings.ok() && warnings->empty() && savepoint.empty())
    Mark(store.runs.Directory(result.id).checked_out());
  return warnings;
}

}  // namespace agentbox
