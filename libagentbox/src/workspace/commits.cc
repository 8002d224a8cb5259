#include "workspace/commits.h"

#include "workspace/outset.h"

namespace agentbox {
namespace {

constexpr size_t kMaxAgentCommits = 1000;
constexpr std::string_view kNewBaseLabel = "new-base";

Json IndexOf(const fs::path& kept) {
  return Json::ParseOrNull(ReadRegularFile(kept / "index", size_t{256} << 20).value_or(""));
}

// Git takes this form, which `git describe` prints, for the commit, and puts it into markers.
absl::StatusOr<std::string> LabelledCommit(const Git& git, const MergeSide& side,
                                           const std::string& parent) {
  ABX_LET(const std::string commit,
          git.Line({"commit-tree", "-m", side.label, "-p", parent, side.tree}));
  return Cat(side.label, "-0-g", commit.substr(0, 16));
}

}  // namespace

std::optional<KeptRepository> RootRepositoryIn(const fs::path& kept) {
  const Strings paths = IndexOf(kept)["repositories"].strings();
  const auto root = std::ranges::find(paths, "");
  if (root == paths.end()) return std::nullopt;
  return KeptRepository(kept / "repositories" / Cat(root - paths.begin()));
}

std::string StartingBranchIn(const fs::path& kept) {
  const std::string ref = HistoriesFromJson(IndexOf(kept)["histories"])[""].branch;
  std::string_view name = ref;
  return Consume(name, "refs/heads/") ? Cat(name) : "";
}

absl::StatusOr<std::vector<AgentCommit>> ReadCommits(const Modules& modules, const fs::path& kept,
                                                     const std::string& base) {
  std::vector<AgentCommit> commits;
  const std::optional<KeptRepository> repository = RootRepositoryIn(kept);
  if (!repository) return commits;
  if (!repository->whole()) return Unready("git cannot read the agent's repository");
  const std::string head = repository->Head();
  if (head.empty() || head == base) return commits;
  const Git git = modules.git();
  ABX_TRY(repository->Import(git, /*checked=*/true));
  ABX_LET(const Git::Answer builds, git.Ask({"merge-base", "--is-ancestor", base, head}));
  if (!builds.yes) return Unready("they do not build on the run's base");
  std::string range = Cat(head, "\n^", base, '\n');
  for (const std::string& tip : HistoriesFromJson(IndexOf(kept)["histories"])[""].Tips()) {
    if (!tip.empty()) Append(range, '^', tip, '\n');
  }
  ABX_LET(const std::string listing,
          git.Run({"log", "-z", "--reverse", "--topo-order", "--ignore-missing", "--date=raw",
                   Cat("--max-count=", kMaxAgentCommits + 1), "--format=%H%n%P%n%T%n%ad%n%B",
                   "--stdin"},
                  range));
  for (std::string_view entry : Fields(listing, '\0')) {
    const auto line = [&entry] {
      const std::string_view first = entry.substr(0, entry.find('\n'));
      entry.remove_prefix(std::min(first.size() + 1, entry.size()));
      return first;
    };
    AgentCommit& commit = commits.emplace_back(AgentCommit{.id = Cat(line())});
    for (const std::string_view parent : Fields(line(), ' ')) commit.parents.emplace_back(parent);
    commit.tree = line();
    commit.date = line();
    commit.message = entry;
    if (commit.parents.empty()) return Unready("they bring in an unrelated history");
  }
  if (commits.size() > kMaxAgentCommits) return Unready("there are more than 1,000");
  return commits;
}

absl::Status StreamNewObjects(const Modules& modules, const fs::path& kept, const ByteSink& sink) {
  const std::optional<KeptRepository> repository = RootRepositoryIn(kept);
  if (!repository) return absl::OkStatus();
  // A store that has nothing else.
  const fs::path store = modules.scratch() / "new-objects";
  ABX_TRY(InitGitDirectory(store, modules[0].source.object_format));
  const Git git = Git::Own(store, store / "refs", store / "index");
  ABX_TRY(repository->Import(git, /*checked=*/false));
  return git.Stream({"cat-file", "--batch", "--batch-all-objects", "--unordered"}, "", sink);
}

absl::StatusOr<MergedTree> MergeTrees(const Modules& modules, const Git& merger,
                                      const std::string& base, const MergeSide& ours,
                                      const MergeSide& theirs) {
  if (ours.tree == base) return MergedTree{theirs.tree, {}};
  const Git git = modules.git();
  ABX_LET(const std::string root, git.Line({"commit-tree", "-m", "base", base}));
  ABX_LET(const std::string one, LabelledCommit(git, ours, root));
  ABX_LET(const std::string other, LabelledCommit(git, theirs, root));
  ABX_LET(const Git::Answer answer, merger.Ask({"merge-tree", "--write-tree", "-z", "--name-only",
                                                "--no-messages", one, other}));
  const std::vector<std::string_view> fields = Fields(answer.output, '\0');
  if (fields.empty()) return Unready("git cannot merge here; it must be 2.38 or later");
  MergedTree merged{Cat(fields[0]), {fields.begin() + 1, fields.end()}};
  // A directory that was renamed to two places is a conflict of no file.
  if (!answer.yes && merged.conflicts.empty()) merged.conflicts.emplace_back(".");
  return merged;
}

absl::StatusOr<MergedTree> MoveWork(const Modules& modules, const std::string& from,
                                    const std::string& to) {
  return MergeTrees(modules, modules.git(), from, {modules.base(), Cat(kNewBaseLabel)},
                    {to, "your-work"});
}

absl::StatusOr<Strings> UnresolvedIn(const Modules& modules, const std::string& tree) {
  return modules.git().Names({"diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM",
                              Cat("-G^<{7,} ", kNewBaseLabel, "-0-g[0-9a-f]{16}"), modules.base(),
                              tree});
}

absl::StatusOr<std::string> MoveCommits(const Modules& modules, const std::string& from,
                                        const std::vector<AgentCommit>& commits) {
  const Git git = modules.git();
  std::string tip = modules[0].source.head;
  std::string tree = modules[0].tree;
  for (const AgentCommit& commit : commits) {
    if (commit.parents.size() > 1) return Unready("one of them is a merge");
    ABX_LET(const MergedTree moved,
            MergeTrees(modules, git, from, {modules[0].tree, "base"}, {commit.tree, "work"}));
    if (!moved.conflicts.empty()) return Unready("one of them conflicts with the new base");
    // The new base has it already.
    if (moved.tree == tree) continue;
    tree = moved.tree;
    ABX_LET(tip, git.WithVariable("GIT_AUTHOR_DATE", commit.date)
                     .Line({"commit-tree", "-p", tip, tree}, commit.message));
  }
  return tip;
}

}  // namespace agentbox
