#include "project/run_trees.h"

#include "project/step_history.h"
#include "project/stored_work.h"
#include "workspace/commits.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

absl::StatusOr<RunTrees> TreesSoFar(const RunDirectory& directory, const RunResult& run,
                                    const Repository& source) {
  if (!Exists(directory.outset()))
    return Unready("run ", run.id, " is still setting up; try again once its work has begun");
  ABX_LET(ScratchDirectory scratch, ScratchDirectory::In(directory.path()));
  ABX_LET(Modules modules, Modules::Open(source, scratch.path()));
  ABX_LET(std::string base, BaseWithSnapshot(modules, directory));
  ABX_LET(const Outset outset, LoadOutset(directory, modules, base));
  ABX_LET(std::string tree, PeekAtWork(modules, outset, directory.workspace()));
  return RunTrees{{std::move(base), std::move(tree)}, std::move(scratch), std::move(modules)};
}

// The files with which the run began.
absl::StatusOr<std::string> FirstTreeOf(const RunStore& runs, const RunResult& run,
                                        const RunTrees& trees) {
  if (const fs::path patch = runs.Directory(run.id).first_patch(); Exists(patch))
    return PatchedTree(trees.modules, trees.base, patch, "");
  const std::optional<RunResult> earlier = runs.Earlier(run);
  if (!earlier) return trees.base;
  ABX_TRY(runs.PatchToShare(*earlier, /*allow_secrets=*/true).status());
  ABX_LET(const WorkTrees before,
          WorkTrees::Of(trees.modules, runs.Directory(earlier->id), earlier->base_commit));
  if (before.base == trees.base) return before.result;
  ABX_LET(MergedTree moved, MoveWork(trees.modules, before.base, before.result));
  return std::move(moved.tree);
}

absl::StatusOr<RunTrees> TreesToShow(const ProjectStore& store, const RunResult& run) {
  const RunDirectory directory = store.runs.Directory(run.id);
  ABX_LET(const Repository source, SourceOf(store, run));
  if (run.status == RunStatus::kRunning) {
    absl::StatusOr<RunTrees> trees = TreesSoFar(directory, run, source);
    // If its workspace was taken away meanwhile, it has a patch.
    if (!Exists(directory.patch())) return trees;
    return RunTrees::Of(store, {.id = run.id}, directory.patch(), source, directory.path());
  }
  ABX_LET(const fs::path patch, store.runs.PatchToShare(run, /*allow_secrets=*/true));
  return RunTrees::Of(store, run, patch, source, TemporaryDirectory());
}

}  // namespace

absl::StatusOr<WorkTrees> WorkTrees::Of(const Modules& modules, const RunDirectory& directory,
                                        const std::string& commit) {
  WorkTrees trees;
  ABX_LET(trees.base, modules.FlatTreeOf(commit));
  if (Exists(directory.snapshot())) {
    ABX_LET(trees.base, PatchedTree(modules, trees.base, directory.snapshot(), ""));
  }
  ABX_LET(trees.result, PatchedTree(modules, trees.base, directory.patch(), ""));
  return trees;
}

absl::StatusOr<RunTrees> RunTrees::Of(const ProjectStore& store, const RunResult& run,
                                      const fs::path& patch, const Repository& source,
                                      const fs::path& place) {
  ABX_LET(ScratchDirectory scratch, ScratchDirectory::In(place));
  ABX_LET(Modules modules, Modules::Open(source, scratch.path()));
  const RunDirectory directory = store.runs.Directory(run.id);
  if (run.snapshot) ABX_TRY(CheckPatch(directory.snapshot(), *run.snapshot));
  ABX_LET(std::string base, BaseWithSnapshot(modules, directory));
  ABX_LET(std::string result,
          PatchedTree(modules, base, patch, run.patch.value_or(PatchSummary()).tree));
  return RunTrees{{std::move(base), std::move(result)}, std::move(scratch), std::move(modules)};
}

absl::StatusOr<Repository> SourceOf(const ProjectStore& store, const RunResult& run) {
  absl::StatusOr<Repository> source = Repository::Open(run.project, run.base_commit);
  return source.ok() ? source : Repository::Open(store.project->root, run.base_commit);
}

absl::Status ShowDifference(const Git& git, const std::string& from, const std::string& to,
                            bool stat, const ByteSink& sink) {
  if (!stat) return WritePatch(git, from, to, sink);
  return git.WithSetting("core.quotePath", "false")
      .Stream({"diff-tree", "-r", "-M", "--stat", from, to}, "", sink);
}

absl::Status DiffRun(const ProjectStore& store, std::string_view name, const DiffOptions& options,
                     const ByteSink& sink) {
  ABX_LET(RunResult run, store.runs.Get(name));
  ABX_LET(run, WithWork(store, std::move(run)));
  if (options.step) return DiffStep(store, run, *options.step, options.stat, sink);
  const bool whole = !options.only || !run.parent || !(run.parent->step || store.runs.Earlier(run));
  if (run.base_commit.empty() || (whole && !options.stat && run.status != RunStatus::kRunning)) {
    ABX_LET(const fs::path file, store.runs.PatchToShare(run, /*allow_secrets=*/true));
    if (!options.stat || run.patch.value_or(PatchSummary()).file_count == 0)
      return StreamFile(file, sink);
    return Git::InCheckout("/").Stream({"apply", "--stat", "--", ResolveExisting(file)}, "", sink);
  }
  ABX_LET(const RunTrees trees, TreesToShow(store, run));
  ABX_LET(const std::string from, whole ? trees.base : FirstTreeOf(store.runs, run, trees));
  return ShowDifference(trees.modules.git(), from, trees.result, options.stat, sink);
}

}  // namespace agentbox
