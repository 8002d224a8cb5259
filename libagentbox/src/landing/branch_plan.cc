// Which commits a run's work becomes.

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/unicode.h"
#include "box/workspace_scan.h"
#include "coverage/claims.h"
#include "journal/checkpoint.h"
#include "landing/landing.h"
#include "project/stored_work.h"
#include "workspace/commits.h"

namespace agentbox {
namespace {

// Only we may say which run and receipt a commit has.
std::string WithoutOurTrailers(std::string_view message) {
  const std::string text = EscapeForTerminal(ReplaceAll(message, "\r\n", "\n"));
  std::vector<std::string_view> lines = Split(text, '\n');
  std::erase_if(lines, [](std::string_view line) {
    return std::ranges::any_of(
        std::array{kRunTrailer, kReceiptTrailer, kSignerTrailer, kPartTrailer, kEditedTrailer},
        [line](std::string_view key) { return TrailerValue(line, key).has_value(); });
  });
  return Cat(Trim(Join(lines, "\n")), '\n');
}

std::string MessageFromTasks(const std::string& id, const Strings& tasks) {
  const std::string all = Join(tasks, "\n\n");
  const std::string first(Trim(TruncateUtf8(all.substr(0, all.find_first_of("\r\n")), 72)));
  return WithoutOurTrailers(
      Cat(first.empty() ? "Apply run " + id : first, first == all ? "" : "\n\n" + all));
}

class BranchPlanner {
 public:
  BranchPlanner(const ProjectStore& store, const RunResult& run, const RunTrees& trees,
                const LandOptions& options, Landing& landing)
      : store_(store),
        run_(run),
        trees_(trees),
        options_(options),
        landing_(landing),
        modules_(trees.modules),
        git_(modules_.git()),
        users_(Git::InCheckout(modules_[0].source.root)),
        line_(store.runs.LineOf(run)),
        plan_{options.branch},
        start_(trees.base) {}

  absl::Status Land(bool again) {
    ABX_TRY(CheckBranchName(modules_, plan_.name));
    ABX_LET(untracked_, UntrackedIn(modules_, trees_.base));
    ABX_TRY(FindTip(again));
    if (line_.empty()) {
      landing_.commit = plan_.tip;
      return CosignLanded();
    }
    if (plan_.tip.empty())
      plan_.commits.push_back(
          {trees_.base, "Uncommitted changes before run " + run_.id + '\n', run_.base_commit});
    const size_t before = plan_.commits.size();
    if (!options_.squash && options_.message.empty() && !landing_.partial)
      ABX_TRY(AddAgentsCommits());
    Strings tasks = TasksOf(line_);
    if (plan_.commits.size() > before && !tasks.empty()) tasks = {tasks.back()};
    if (plan_.commits.size() == before || plan_.commits.back().tree != trees_.result) {
      plan_.commits.push_back({trees_.result, options_.message.empty()
                                                  ? MessageFromTasks(run_.id, tasks)
                                                  : WithoutOurTrailers(options_.message)});
    }
    ABX_TRY(LeaveOutCarried());
    if (options_.hooks)
      ABX_TRY(
          RunCommitHooks(store_, modules_, plan_.tip.empty() ? modules_.base() : start_, plan_));
    ABX_TRY(AddTrailers(std::span(plan_.commits).subspan(before)));
    if (!run_.recovered) plan_.on_made = std::bind_front(&BranchPlanner::Attach, this);
    ABX_LET(const Strings made, MakeBranch(modules_, plan_));
    landing_.commit = made.back();
    landing_.commits = made.size();
    if (!landing_.partial) MarkTaken(store_.runs, run_, store_.runs.Directory(run_.id).applied());
    return absl::OkStatus();
  }

 private:
  // If the branch ends with exactly the work of a run of the line, leaves only the later runs
  // there.
  absl::Status FindTip(bool again) {
    const std::string ref = "refs/heads/" + plan_.name;
    ABX_LET(const Git::Answer exists, users_.Ask({"rev-parse", "--verify", "--quiet", ref}));
    if (!exists.yes) return absl::OkStatus();
    plan_.tip = Trim(exists.output);
    const absl::Status taken =
        absl::AlreadyExistsError(Cat("there is a branch ", plan_.name, " already; name another"));
    ABX_LET(const std::string named,
            git_.Line({"log", "-1", "--format=%(trailers:key=Agentbox-Run,valueonly)", plan_.tip}));
    const auto landed = std::ranges::find(line_, Trim(named), &RunResult::id);
    if (landed == line_.end() || landed->base_commit != run_.base_commit || landing_.partial ||
        (landed->id == run_.id && !again))
      return taken;
    const RunDirectory directory = store_.runs.Directory(landed->id);
    if (!Exists(directory.patch())) return taken;
    ABX_LET(const WorkTrees theirs, WorkTrees::Of(modules_, directory, run_.base_commit));
    ABX_LET(start_, modules_.FlatTreeOf(plan_.tip));
    ABX_LET(const std::vector<TreeChange> changes, CompareTrees(git_, start_, theirs.result));
    // Otherwise the user has amended it, which our trees would undo.
    if (!std::ranges::all_of(changes, [this](const TreeChange& change) {
          return !change.before.exists() && Has(untracked_, change.path);
        }))
      return taken;
    landed_ = ReadCommits(modules_, directory.kept(), run_.base_commit)
                  .value_or(std::vector<AgentCommit>());
    on_branch_.assign(line_.begin(), landed + 1);
    line_.erase(line_.begin(), landed + 1);
    ABX_LET(const std::string place,
            users_.Line({"for-each-ref", "--format=%(worktreepath)", ref}));
    if (line_.empty() || place.empty()) return absl::OkStatus();
    return Unready("the branch ", plan_.name, " is checked out in ", place,
                   "; use `abx apply` there, or switch to another");
  }

  // The paths that may reach the user's history only as the patch has them. The box's git could not
  // run the user's filters, and an ignored file that the patch lacks may be one that was only lent.
  absl::StatusOr<TreeEntries> OnlyInFinalForm(const std::set<std::string>& paths) const {
    TreeEntries held;
    if (paths.empty()) return held;
    ABX_LET(TreeEntries result, ListTree(git_, trees_.result));
    ABX_LET(const TreeEntries base, ListTree(git_, trees_.base));
    for (const std::string& tree : {trees_.base, trees_.result}) {
      ABX_TRY(git_.Do({"read-tree", tree}));
      ABX_LET(
          const Strings answers,
          git_.Names({"check-attr", "--cached", "-z", "--stdin", "filter"}, NulSeparated(paths)));
      for (size_t i = 0; i + 2 < answers.size(); i += 3) {
        if (answers[i + 2] != "unspecified" && answers[i + 2] != "unset") held[answers[i]] = {};
      }
    }
    for (const std::string& path : paths) {
      if (result.contains(path) || base.contains(path)) continue;
      // Git refuses to judge a path beneath a link, and then it is left out too.
      const absl::StatusOr<Git::Answer> ignored =
          users_.Ask({"check-ignore", "--no-index", "-z", "--stdin"}, Cat("./", path, '\0'));
      if (!ignored.ok() || ignored->yes) held[path] = {};
    }
    for (auto& [path, entry] : held) entry = result[path];
    return held;
  }

  absl::Status AddAgentsCommits() {
    const RunDirectory directory = store_.runs.Directory(run_.id);
    absl::StatusOr<std::vector<AgentCommit>> commits =
        ReadCommits(modules_, directory.kept(), run_.base_commit);
    if (absl::IsFailedPrecondition(commits.status())) {
      landing_.warnings.push_back(
          Cat("the agent's commits were squashed: ", commits.status().message()));
      return absl::OkStatus();
    }
    ABX_TRY(commits.status());
    ABX_LET(const Strings roots, modules_.Split(trees_.base));
    // Those that the branch has already stand for its start.
    const std::string start = plan_.tip.empty() ? run_.base_commit : plan_.tip;
    std::set<std::string> had = {run_.base_commit};
    for (const AgentCommit& commit : landed_) had.insert(commit.id);
    if (run_.snapshot && !commits->empty() && commits->front().tree == roots[0])
      had.insert(commits->front().id);
    std::erase_if(*commits, [&had](const AgentCommit& commit) { return had.contains(commit.id); });
    if (commits->empty()) return absl::OkStatus();
    if (CommitsInDoubt(directory, run_) && !options_.allow_secrets) {
      return Refused("the commits of run ", run_.id,
                     " may hold a secret that the box was given; pass --squash to leave them out, "
                     "or --allow-secrets");
    }

    std::vector<TreeEntries> edits;
    std::set<std::string> paths;
    for (const AgentCommit& commit : *commits) {
      ABX_LET(const std::vector<TreeChange> changes,
              CompareTrees(git_, landed_.empty() ? roots[0] : landed_.back().tree, commit.tree));
      TreeEntries& each = edits.emplace_back();
      for (const TreeChange& change : changes) {
        // A submodule's commits are not among these, so its files come with the last.
        if (change.before.is_submodule() || change.after.is_submodule() ||
            modules_.Owner(change.path) != 0)
          continue;
        each[change.path] = change.after;
        paths.insert(change.path);
      }
    }
    ABX_LET(const TreeEntries held, OnlyInFinalForm(paths));
    for (auto each = edits.begin(); AgentCommit & commit : *commits) {
      for (auto& [path, entry] : *each) {
        if (held.contains(path)) entry = held.at(path);
      }
      std::ranges::replace_if(
          commit.parents, [&had](const std::string& id) { return had.contains(id); }, start);
      ABX_LET(const std::string tree, EditTree(git_, start_, *each++));
      plan_.commits.push_back(
          {tree, WithoutOurTrailers(commit.message), commit.id, commit.parents, commit.date});
    }
    return absl::OkStatus();
  }

  // Removes the untracked files of the snapshot. One that the agent went on to change is part of
  // its work, unless it is known for holding secrets.
  absl::Status LeaveOutCarried() {
    if (untracked_.empty()) return absl::OkStatus();
    ABX_LET(const std::vector<TreeChange> patch, CompareTrees(git_, trees_.base, trees_.result));
    TreeEntries carried;
    for (const std::string& name : untracked_) carried[name] = {};
    for (const TreeChange& change : patch) {
      if (change.after.exists() && !IsEnvFile(fs::path(change.path).filename().native()))
        carried.erase(change.path);
    }
    for (PlannedCommit& commit : plan_.commits) {
      ABX_LET(commit.tree, EditTree(git_, commit.tree, carried));
    }
    return absl::OkStatus();
  }

  // Only the last commit of a whole patch has the files that the receipt names. A patch that was
  // taken after the run has no receipt.
  absl::Status AddTrailers(std::span<PlannedCommit> commits) const {
    ABX_LET(const std::string note, store_.runs.LatestCheckpoint(run_.id));
    ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(note));
    for (PlannedCommit& commit : commits) {
      Strings command = {"interpret-trailers", "--no-divider"};
      const auto add = [&command](std::string_view key, const std::string& value) {
        Extend(command, {"--trailer", Cat(key, ": ", value)});
      };
      const bool last = &commit == &commits.back();
      const bool whole = last && !landing_.partial;
      if (last) add(kRunTrailer, run_.id);
      if (!run_.recovered) {
        add(whole ? kReceiptTrailer : kPartTrailer, "sha256:" + ToHex(AsBytes(checkpoint.root)));
        if (whole) add(kSignerTrailer, checkpoint.signer.did());
      }
      ABX_LET(commit.message, git_.Run(command, commit.message));
    }
    return absl::OkStatus();
  }

  absl::Status CosignLanded() const {
    return CosignAttached(store_, users_, on_branch_, options_.sign_with);
  }

  absl::Status Attach(const Strings& made) {
    ABX_TRY(CosignLanded());
    const absl::StatusOr<std::string> ref = AttachReceipts(
        store_,
        {run_, trees_, plan_, made, plan_.tip.empty() ? plan_.commits[0].tree : start_,
         on_branch_.empty() ? "" : on_branch_.back().id, landing_.partial},
        options_.sign_with);
    landing_.receipt = ref.value_or("");
    if (!absl::IsOutOfRange(ref.status())) return ref.status();
    landing_.warnings.push_back(Cat("the receipt is not attached: ", ref.status().message()));
    return absl::OkStatus();
  }

  const ProjectStore& store_;
  const RunResult& run_;
  const RunTrees& trees_;
  const LandOptions& options_;
  Landing& landing_;
  const Modules& modules_;
  Git git_;
  Git users_;
  std::vector<RunResult> line_;  // The runs whose work is not on the branch yet.
  std::vector<RunResult> on_branch_;
  BranchPlan plan_;
  std::string start_;  // The flat tree that the agent's new commits follow.
  Strings untracked_;
  std::vector<AgentCommit> landed_;
};

}  // namespace

Strings TasksOf(const std::vector<RunResult>& line) {
  Strings tasks;
  for (const RunResult& run : line) {
    if (const std::string task(Trim(run.task)); !task.empty() && !Has(tasks, task))
      tasks.push_back(task);
  }
  return tasks;
}

absl::Status LandOnBranch(const ProjectStore& store, const RunResult& run, const RunTrees& trees,
                          const LandOptions& options, bool again, Landing& landing) {
  return BranchPlanner(store, run, trees, options, landing).Land(again);
}

}  // namespace agentbox
