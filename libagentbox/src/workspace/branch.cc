#include "workspace/apply.h"
#include "workspace/maker.h"

namespace agentbox {
namespace {

struct BranchTip {
  std::string commit;
  std::string tree;
};

absl::StatusOr<std::string> CommitAsUser(const Modules& modules, size_t index,
                                         const PlannedCommit& planned, const std::string& tree,
                                         const Strings& parents) {
  Git git = modules.Users(index);
  if (!planned.date.empty()) git = git.WithVariable("GIT_AUTHOR_DATE", planned.date);
  Strings command = {"commit-tree", tree};
  for (const std::string& parent : parents) Extend(command, {"-p", parent});
  // This command does not read that setting itself.
  ABX_LET(const Git::Answer signs, git.Ask({"config", "--type=bool", "commit.gpgSign"}));
  if (Trim(signs.output) == "true") command.emplace_back("-S");
  return git.Line(command, planned.message);
}

// `parents` are those in the repository itself, if they are not its tip.
absl::Status Advance(const Modules& modules, const PlannedCommit& planned, const Strings& parents,
                     bool always, std::vector<BranchTip>& tips) {
  ABX_LET(const Strings trees, modules.Split(planned.tree));
  ABX_LET(const std::vector<bool> present, PresentModules(modules, trees));
  std::vector<TreeEntries> moved(modules.size());
  for (size_t index = modules.size(); index-- > 0;) {
    if (!present[index]) continue;
    const Module& module = modules[index];
    BranchTip& tip = tips[index];
    ABX_LET(const std::string tree, EditTree(modules.git(), trees[index], moved[index]));
    if (tree != tip.tree || (always && index == 0)) {
      ABX_LET(tip.commit,
              CommitAsUser(modules, index, planned, tree,
                           index == 0 && !parents.empty() ? parents : Strings{tip.commit}));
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

absl::Status CheckBranchName(const Modules& modules, const std::string& name) {
  if (name.starts_with('-') || name == "HEAD" ||
      !modules.git().Do({"check-ref-format", "refs/heads/" + name}).ok())
    return Invalid("'", name, "' cannot be the name of a branch");
  return absl::OkStatus();
}

absl::StatusOr<Strings> MakeBranch(const Modules& modules, const BranchPlan& plan) {
  const std::string ref = "refs/heads/" + plan.name;
  std::vector<BranchTip> tips;
  for (size_t index = 0; index < modules.size(); ++index)
    tips.push_back({modules[index].source.head, modules[index].tree});
  if (!plan.tip.empty()) tips[0] = {plan.tip, ""};
  Strings made;
  std::map<std::string, std::string> by_key;
  for (const PlannedCommit& planned : plan.commits) {
    Strings parents;
    for (const std::string& key : planned.parents) {
      const std::string& parent = by_key.try_emplace(key, key).first->second;
      if (!Has(parents, parent)) parents.push_back(parent);
    }
    const std::string before = tips[0].commit;
    ABX_TRY(Advance(modules, planned, parents, !parents.empty() || &planned == &plan.commits.back(),
                    tips));
    by_key[planned.key] = tips[0].commit;
    if (tips[0].commit != before) made.push_back(tips[0].commit);
  }

  std::vector<size_t> changed;
  for (size_t index = modules.size(); index-- > 0;) {
    const Module& module = modules[index];
    if (tips[index].commit == module.source.head) continue;
    if (index > 0 &&
        Git::InCheckout(module.source.root).Do({"show-ref", "--verify", "--quiet", ref}).ok())
      return absl::AlreadyExistsError(
          Cat("there is a branch ", plan.name, " already in ", module.path, "; name another"));
    changed.push_back(index);
  }
  ABX_TRY(CallHost(plan.on_made, made));
  for (const size_t index : changed) {
    ABX_TRY(HandOverObjects(modules, index, tips[index].commit));
    ABX_TRY(Git::InCheckout(modules[index].source.root)
                .Do({"update-ref", "-m", kLandingNote, ref, tips[index].commit,
                     index == 0 ? plan.tip : ""}));
  }
  return made;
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
