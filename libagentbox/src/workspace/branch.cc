
#include "workspace/apply.h"
#include "workspace/maker.h"

namespace agentbox {
namespace {

struct BranchTip {
  std::string commit;
  std::string tree;
};

absl::Status Advance(const Modules& modules, const PlannedCommit& planned, bool last,
                     std::vector<BranchTip>& tips) {
  ABX_LET(const Strings trees, modules.Split(planned.tree));
  ABX_LET(const std::vector<bool> present, PresentModules(modules, trees));
  std::vector<TreeEntries> moved(modules.size());
  for (size_t index = modules.size(); index-- > 0;) {
    if (!present[index]) continue;
    const Module& module = modules[index];
    BranchTip& tip = tips[index];
    ABX_LET(const std::string tree, EditTree(modules.git(), trees[index], moved[index]));
    if (tree != tip.tree || (last && index == 0)) {
      ABX_LET(tip.commit,
              modules.Users(index).Line({"commit-tree", "-p", tip.commit, tree}, planned.message));
      tip.tree = tree;
    }
    if (index > 0 && tip.commit != module.source.head)
      moved[module.parent][modules.PlaceOf(index)] = {"160000", tip.commit};
  }
  return absl::OkStatus();
}

absl::Status HandOverObjects(const Modules& modules, size_t index, const std::string& commit) {
  const Repository& source = modules[index].source;
  return Git::InCheckout(source.root).Feed({"index-pack", "--stdin"}, [&](const ByteSink& sink) {
    return modules.git(index).Stream(
        {"pack-objects", "--quiet", "--revs", "--stdout", "--window=0", "--missing=allow-any"},
        Cat(commit, "\n^", source.head, '\n'), sink);
  });
}

}  // namespace

absl::StatusOr<std::string> MakeBranch(const Modules& modules, const std::string& branch,
                                       const std::vector<PlannedCommit>& commits) {
  const std::string ref = "refs/heads/" + branch;
  if (branch.starts_with('-') || branch == "HEAD" ||
      !modules.git().Do({"check-ref-format", ref}).ok())
    return Invalid("'", branch, "' cannot be the name of a branch");
  std::vector<BranchTip> tips;
  for (size_t index = 0; index < modules.size(); ++index)
    tips.push_back({modules[index].source.head, modules[index].tree});
  for (const PlannedCommit& planned : commits)
    ABX_TRY(Advance(modules, planned, &planned == &commits.back(), tips));

  std::vector<size_t> changed;
  for (size_t index = modules.size(); index-- > 0;) {
    const Module& module = modules[index];
    if (tips[index].commit == module.source.head) continue;
    if (Git::InCheckout(module.source.root).Do({"show-ref", "--verify", "--quiet", ref}).ok()) {
      return absl::AlreadyExistsError(Cat("there is a branch ", branch, " already",
                                          index == 0 ? "" : " in " + module.path,
                                          "; name another"));
    }
    changed.push_back(index);
  }
  for (const size_t index : changed) {
    ABX_TRY(HandOverObjects(modules, index, tips[index].commit));
    ABX_TRY(Git::InCheckout(modules[index].source.root)
                .Do({"update-ref", ref, tips[index].commit, ""}));
  }
  return tips[0].commit;
}

absl::StatusOr<Strings> UntrackedIn(const Modules& modules, const std::string& snapshot) {
  ABX_LET(const Strings trees, modules.Split(snapshot));
  Strings untracked;
  for (size_t index = 0; index < modules.size(); ++index) {
    const Module& module = modules[index];
    if (trees[index] == module.tree) continue;
    ABX_LET(const std::vector<TreeChange> changes,
            CompareTrees(modules.git(), module.tree, trees[index]));
    ABX_LET(const Strings tracked, Git::InCheckout(module.source.root).Names({"ls-files", "-z"}));
    for (const TreeChange& change : changes) {
      if (!change.before.exists() && !std::ranges::binary_search(tracked, change.path))
        untracked.push_back(module.FromRoot(change.path));
    }
  }
  return untracked;
}

}  // namespace agentbox
