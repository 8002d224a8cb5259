#include "workspace/history.h"

#include <set>
#include <span>

namespace agentbox {
namespace {

constexpr uint64_t kMaxElasticCommits = 10000;

// Its id, and then its parents'.
using ListedCommit = Strings;

absl::StatusOr<std::vector<ListedCommit>> ListCommits(const Git& git, uint64_t most,
                                                      Strings range) {
  range.insert(range.begin(), {"rev-list", "--parents", Cat("--max-count=", most)});
  ABX_LET(const std::string listing, git.Run(range));
  std::vector<ListedCommit> commits;
  for (const std::string_view line : Fields(listing, '\n')) {
    const std::vector<std::string_view> ids = Fields(line, ' ');
    commits.emplace_back(ids.begin(), ids.end());
  }
  return commits;
}

Strings IdsOf(std::span<const ListedCommit> commits) {
  Strings ids;
  for (const ListedCommit& commit : commits) ids.push_back(commit[0]);
  return ids;
}

struct ListedRef {
  bool annotated() const { return id != commit; }

  std::string name;
  std::string id;
  std::string commit;
};

class HistoryChooser {
 public:
  HistoryChooser(const Modules& modules, size_t index, HistoryLimit limit)
      : module_(modules[index]), git_(modules.git(index)), limit_(limit) {
    history_.head = module_.source.head;
  }

  absl::StatusOr<CopiedHistory> Choose() {
    ABX_TRY(ReadRefs());
    ABX_LET(commits_, ListCommits(git_, limit_.commits, {history_.head}));
    for (ListedRef& remote : remotes_)
      remote.commit = git_.Line({"merge-base", history_.head, remote.id}).value_or("");
    if (limit_.elastic && commits_.size() == limit_.commits) ABX_TRY(Stretch());
    if (!module_.settings.promisor().empty()) ABX_TRY(KeepWholeCommits());
    std::set<std::string> kept = Kept();
    for (const ListedRef& tag : tags_) {
      if (kept.contains(tag.commit)) history_.refs[tag.name] = tag.id;
    }
    for (const ListedRef& remote : remotes_) {
      if (kept.contains(remote.commit)) ABX_TRY(AddRemote(remote));
    }
    std::erase_if(history_.aliases,
                  [this](const auto& alias) { return !history_.refs.contains(alias.second); });
    kept = Kept();
    const std::string cut =
        ReadFile(module_.source.git_directory / "shallow", size_t{64} << 20).value_or("");
    for (const ListedCommit& commit : commits_) {
      const auto is_kept = [&kept](const std::string& id) { return kept.contains(id); };
      if (!std::ranges::all_of(commit, is_kept) || (commit.size() == 1 && Contains(cut, commit[0])))
        history_.shallow.push_back(commit[0]);
    }
    return history_;
  }

 private:
  std::set<std::string> Kept() const {
    const Strings ids = IdsOf(commits_);
    return {ids.begin(), ids.end()};
  }

  absl::Status ReadRefs() {
    ABX_LET(const std::string listing,
            Git::InCheckout(module_.source.root)
                .Run({"for-each-ref",
                      "--format=%(refname):%(objectname):%(*objectname):%(symref):%(HEAD)",
                      "refs/heads", "refs/tags", "refs/remotes/*/HEAD", "refs/remotes/origin/main",
                      "refs/remotes/origin/master"}));
    const std::string named = "refs/heads/" + module_.source.revision;
    for (const std::string_view line : Fields(listing, '\n')) {
      const std::vector<std::string_view> facts = Split(line, ':');
      const ListedRef ref{Cat(facts[0]), Cat(facts[1]), Cat(facts[facts[2].empty() ? 1 : 2])};
      if (ref.name.starts_with("refs/tags/")) {
        tags_.push_back(ref);
      } else if (ref.name.starts_with("refs/heads/")) {
        if (ref.name == named || (facts[4] == "*" && history_.branch.empty()))
          history_.branch = ref.name;
      } else if (facts[3].starts_with("refs/remotes/")) {
        history_.aliases[ref.name] = facts[3];
        remotes_.push_back({Cat(facts[3]), ref.id, ""});
      } else if (!history_.aliases.contains("refs/remotes/origin/HEAD")) {
        remotes_.push_back(ref);
      }
    }
    return absl::OkStatus();
  }

  // The commit of the tag that `git describe` would start from, or else of any tag.
  std::string NearestTag(const std::vector<ListedCommit>& commits, bool annotated) const {
    std::set<std::string_view> tagged;
    for (const ListedRef& tag : tags_) {
      if (tag.annotated() || !annotated) tagged.insert(tag.commit);
    }
    const auto found = std::ranges::find_if(
        commits, [&tagged](const ListedCommit& commit) { return tagged.contains(commit[0]); });
    return found == commits.end() ? "" : (*found)[0];
  }

  absl::Status Stretch() {
    if (tags_.empty() && remotes_.empty()) return absl::OkStatus();
    const bool annotated = std::ranges::any_of(tags_, &ListedRef::annotated);
    std::vector<ListedCommit> all;
    const auto list_all = [&]() -> absl::Status {
      if (!all.empty()) return absl::OkStatus();
      ABX_LET(all, ListCommits(git_, kMaxElasticCommits, {history_.head}));
      return absl::OkStatus();
    };
    std::string tag = NearestTag(commits_, annotated);
    if (tag.empty() && !tags_.empty()) {
      ABX_TRY(list_all());
      tag = NearestTag(all, annotated);
      if (tag.empty()) tag = NearestTag(all, /*annotated=*/false);
    }
    std::set<std::string> wanted;
    if (!tag.empty()) {
      // With their parents, since `git describe` counts them.
      ABX_LET(const std::vector<ListedCommit> since,
              ListCommits(git_, kMaxElasticCommits, {history_.head, "^" + tag}));
      for (const ListedCommit& commit : since) wanted.insert(commit.begin(), commit.end());
    }
    for (const ListedRef& remote : remotes_) {
      if (!remote.commit.empty()) wanted.insert(remote.commit);
    }
    if (std::ranges::includes(Kept(), wanted)) return absl::OkStatus();
    ABX_TRY(list_all());
    while (all.size() > commits_.size() && !wanted.contains(all.back()[0])) all.pop_back();
    commits_ = std::move(all);
    return absl::OkStatus();
  }

  // A commit with files missing would break `git log -p` and `git blame`.
  absl::Status KeepWholeCommits() {
    size_t whole = 1;
    size_t broken = commits_.size() + 1;
    for (size_t count = commits_.size(); whole + 1 < broken; count = (whole + broken) / 2) {
      ABX_LET(const auto missing, MissingObjects(git_, IdsOf(std::span(commits_).first(count))));
      (missing.empty() ? whole : broken) = count;
    }
    history_.partial = whole < commits_.size();
    commits_.resize(whole);
    return absl::OkStatus();
  }

  // A base of the past does not get to see what came after it, which may be the task's solution.
  absl::Status AddRemote(const ListedRef& remote) {
    history_.refs[remote.name] = remote.commit;
    if (remote.id == remote.commit || !module_.source.revision.empty()) return absl::OkStatus();
    ABX_LET(const std::vector<ListedCommit> ahead,
            ListCommits(git_, limit_.commits + 1, {remote.id, "^" + history_.head}));
    if (ahead.size() > limit_.commits) return absl::OkStatus();
    if (!module_.settings.promisor().empty()) {
      ABX_LET(const auto missing, MissingObjects(git_, IdsOf(ahead)));
      if (!missing.empty()) return absl::OkStatus();
    }
    history_.refs[remote.name] = remote.id;
    Extend(commits_, ahead);
    return absl::OkStatus();
  }

  const Module& module_;
  Git git_;
  HistoryLimit limit_;
  std::vector<ListedRef> tags_;
  std::vector<ListedRef> remotes_;  // The `commit` of each is where the base left it.
  std::vector<ListedCommit> commits_;
  CopiedHistory history_;
};

}  // namespace

absl::StatusOr<CopiedHistory> CopiedHistory::Choose(const Modules& modules, size_t index,
                                                    HistoryLimit limit) {
  return HistoryChooser(modules, index, limit).Choose();
}

Json CopiedHistory::ToJson() const {
  const auto pairs = [](const std::map<std::string, std::string>& named) {
    Json::Array items;
    for (const auto& [name, value] : named) items.emplace_back(Json::Array{name, value});
    return items;
  };
  return Json::Object({{"head", head},
                       {"branch", branch},
                       {"refs", pairs(refs)},
                       {"aliases", pairs(aliases)},
                       {"shallow", shallow}});
}

CopiedHistory CopiedHistory::FromJson(const Json& json) {
  const auto named = [](const Json& pairs) {
    std::map<std::string, std::string> found;
    for (const Json& pair : pairs.items()) {
      if (const Strings two = pair.strings(); two.size() == 2) found[two[0]] = two[1];
    }
    return found;
  };
  return {json["head"].bytes(), json["branch"].bytes(), named(json["refs"]), named(json["aliases"]),
          json["shallow"].strings()};
}

Strings CopiedHistory::Tips() const {
  Strings tips = {head};
  for (const auto& [name, id] : refs) tips.push_back(id);
  return tips;
}

absl::StatusOr<fs::path> CopiedHistory::Pack(const Git& git, const fs::path& prefix) const {
  std::string wanted;
  for (const std::string& id : shallow) Append(wanted, "--shallow ", id, '\n');
  ABX_LET(const std::string name,
          git.Line({"pack-objects", "--quiet", "--revs", "--delta-base-offset", "--window=0",
                    "--missing=allow-any", prefix},
                   Cat(wanted, Join(Tips(), "\n"), '\n')));
  return Cat(prefix, '-', name, ".pack");
}

absl::Status CopiedHistory::WriteRefs(const fs::path& git_directory,
                                      const std::string& commit) const {
  std::map<std::string, std::string> all = refs;
  if (!branch.empty()) all[branch] = commit;
  std::string packed;
  for (const auto& [name, id] : all) Append(packed, id, ' ', name, '\n');
  ABX_TRY(WriteScratchFile(git_directory / "packed-refs", packed));
  for (const auto& [name, target] : aliases) {
    if (!name.starts_with("refs/remotes/") || Contains(name, "..")) continue;
    ABX_TRY(MakePrivateDirectories((git_directory / name).parent_path()));
    ABX_TRY(WriteScratchFile(git_directory / name, Cat("ref: ", target, '\n')));
  }
  if (!shallow.empty())
    ABX_TRY(WriteScratchFile(git_directory / "shallow", Join(shallow, "\n") + '\n'));
  return WriteScratchFile(git_directory / "HEAD",
                          branch.empty() ? commit + '\n' : Cat("ref: ", branch, '\n'));
}

}  // namespace agentbox
