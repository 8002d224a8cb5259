// Whether one receipt is for exactly one change.

#include "agentbox/gate.h"
#include "agentbox/manifest.h"
#include "base/trees.h"
#include "record/box_policy.h"
#include "record/summary.h"
#include "workspace/modules.h"

namespace agentbox {
namespace {

// Whether the commit `revision` has the files of `patch`. Returns the commit too.
absl::StatusOr<std::pair<bool, std::string>> HasFiles(const Project& project, const RunResult& run,
                                                      const std::string& revision,
                                                      const std::optional<PatchSummary>& patch) {
  ABX_LET(const Repository at, Repository::Open(project.root, revision));
  ABX_LET(std::string tree, Git::InCheckout(at.root).Line({"rev-parse", at.head + "^{tree}"}));
  // The record has an edited submodule's files, where the commit has that submodule's commit.
  if (const absl::StatusOr<Repository> base = Repository::Open(project.root, run.base_commit);
      patch && patch->tree != tree && base.ok()) {
    ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(TemporaryDirectory()));
    ABX_LET(const Modules modules, Modules::Open(*base, scratch.path()));
    ABX_LET(tree, modules.FlatTreeOf(at.head));
    ABX_LET(tree, modules.Recorded(tree));
  }
  return std::pair(patch && patch->tree == tree, at.head);
}

absl::Status CheckCommits(const Project& project, const RunResult& run,
                          const Requirements& required, Strings& unmet) {
  if (!required.base.empty()) {
    ABX_LET(const auto base, HasFiles(project, run, required.base, run.snapshot));
    if (run.snapshot ? !base.first : run.base_commit != base.second) {
      unmet.push_back(
          Cat("the run started from ", run.base_commit.empty() ? "no commit" : run.base_commit,
              run.snapshot ? " with uncommitted changes" : "", ", not from ", base.second));
    }
  }
  if (!required.head.empty()) {
    ABX_LET(const auto head, HasFiles(project, run, required.head, run.patch));
    if (!head.first)
      unmet.push_back(Cat("the files of ", head.second, " are not those that the run ended with"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Strings> UnmetRequirements(const Verification& receipt,
                                          const Requirements& required) {
  Strings unmet;
  if (!receipt.ok()) return std::vector{Cat("the receipt is ", VerdictName(receipt.verdict))};
  const std::optional<RunResult> run = AttestedRun(receipt);
  if (!run) return std::vector{Cat("the receipt is not that of a run")};
  ABX_LET(const Project project, Project::Load(required.project));
  ABX_TRY(CheckCommits(project, *run, required, unmet));
  for (const std::string& mode : InsecureModesOf(*run))
    unmet.push_back("the run used an insecure mode: " + mode);
  if (required.passed && run->status != RunStatus::kPassed)
    unmet.push_back(Cat("the run is ", RunStatusName(run->status), ", not passed"));
  const std::string here = project.RelativePath(project.directory);
  for (const std::string& command : required.checks) {
    if (!PassedCheck(*run, command, here))
      unmet.push_back("the run did not pass this check here: " + command);
  }
  for (const CheckResult& check : run->checks) {
    const auto same = [&check](const std::string& command) {
      return check.setup || Trim(command) == Trim(check.command);
    };
    if (check.changed.empty() || required.allow_changed_checks ||
        !(required.passed || std::ranges::any_of(required.checks, same)))
      continue;
    unmet.push_back(Cat("the patch changed ", Join(check.changed, ", "), ", which `", check.command,
                        "` runs; read that change, and pass --allow-changed-checks to accept it"));
  }
  return unmet;
}

}  // namespace agentbox
