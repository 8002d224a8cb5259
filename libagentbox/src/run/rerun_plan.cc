#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/trees.h"
#include "record/statement.h"
#include "run/run_plan.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

// The difference between two commits, in a file that has no name.
absl::StatusOr<UniqueFd> PatchBetween(const fs::path& scratch, const Repository& base,
                                      const std::string& head) {
  ABX_ASSIGN_OR_RETURN(const Repository other, Repository::Open(base.root, head));
  ABX_ASSIGN_OR_RETURN(UniqueFd file, NamelessFile(scratch));
  ABX_ASSIGN_OR_RETURN(const ScratchDirectory store, ScratchDirectory::In(scratch));
  ABX_ASSIGN_OR_RETURN(const Modules modules, Modules::Open(base, store.path()));
  ABX_ASSIGN_OR_RETURN(const std::string tree, modules.FlatTreeOf(other.head));
  ABX_RETURN_IF_ERROR(WritePatch(
      modules.git(), modules.base(), tree,
      [&file](std::string_view piece) { return WriteAll(file.get(), piece, "a patch"); }));
  return file;
}

}  // namespace

absl::StatusOr<RunPlan> RunPlan::ForRerun(const ProjectStore& store, const Verification& receipt,
                                          const RerunOptions& options) {
  ABX_RETURN_IF_ERROR(store.project.CheckReady());
  const std::optional<RunResult> run = receipt.ok() ? AttestedRun(receipt) : std::nullopt;
  if (!run || !run->patch || run->base_commit.empty())
    return Unready("the receipt is not that of a run with a patch, so nothing can be run again");
  if (run->snapshot && options.base.empty())
    return Unready("the run started from uncommitted changes; give their commit with --base");
  if (options.patch.empty() && options.head.empty())
    return Unready(
        "the receipt holds no patch; give the commit with --head, or export with --patch");
  ParentRun parent{.link = RunLink{run->id, "reruns", JournalDigestIn(receipt)},
                   .tree = run->patch->tree,
                   .directory = "",
                   .protect = run->protect};
  ABX_ASSIGN_OR_RETURN(const std::vector<CheckResult> steps,
                       StepsToRepeat(*run, options.checks, store.project->manifest));
  if (steps.empty() || steps.back().setup)
    return Unready("the run had no checks to repeat; give one with --verify");
  if (std::ranges::any_of(steps, [](const CheckResult& step) {
        return step.directory.starts_with('/') || Has(fs::path(step.directory), "..");
      }))
    return Invalid("the receipt names a directory outside the project");
  parent.steps = steps;
  ABX_ASSIGN_OR_RETURN(Policy policy,
                       Policy::Resolve(*store.project, store.state, options.grants, ImageOf(*run)));
  const RunOptions repeat{
      .task = "Repeat the checks of run " + run->id,
      .origin = {.base = options.base.empty() ? run->base_commit : options.base}};
  ABX_ASSIGN_OR_RETURN(RunPlan plan, Outline(store, repeat, std::move(policy), parent));
  plan.session.outline.kind = "rerun";
  // A doubter asks for it, so it relies on nothing that was kept.
  plan.session.home = SessionPlan::Home::kInMemory;
  plan.checks.cache.clear();
  plan.checks.set_up_workspace = false;

  CopyPlan copy = plan.session.copy.value_or(CopyPlan());
  ABX_ASSIGN_OR_RETURN(UniqueFd patch,
                       options.head.empty()
                           ? OpenFile(options.patch, O_RDONLY)
                           : PatchBetween(store.state.directory(), copy.source, options.head));
  copy.patch = Cat("/proc/self/fd/", patch.get());
  copy.patch_owner = std::make_shared<UniqueFd>(std::move(patch));
  plan.session.copy = std::move(copy);
  return plan;
}

}  // namespace agentbox
