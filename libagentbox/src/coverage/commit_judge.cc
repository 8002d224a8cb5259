#include "coverage/commit_judge.h"

#include <ranges>
#include <set>

namespace agentbox {
namespace {

constexpr std::array<std::string_view, 4> kFindingKinds = {"added", "removed", "omitted", "kept"};
constexpr size_t kPathsInOneCommand = 200;

std::set<std::string> PathsOf(const Attachment& attachment) {
  std::set<std::string> paths;
  for (const Weave& weave : attachment.weaves) {
    for (const FileVersion& version : weave.versions) paths.insert(version.path);
  }
  return paths;
}

class CommitJudge {
 public:
  CommitJudge(const Git& git, LineReader& reader, const LoggedCommit& commit,
              const VersionsReached& reached)
      : git_(git), reader_(reader), commit_(commit), reached_(reached) {
    for (const LoggedChange& change : commit.changes) {
      ends_[change.old_path()].before = change.before;
      ends_[change.path].after = change.after;
    }
  }

  absl::StatusOr<Judgement> Judge(const std::vector<AttachmentUse>& uses) && {
    Wanted wanted;
    for (size_t use = 0; use < uses.size(); ++use) {
      const std::set<std::string>& paths = woven_.emplace_back(PathsOf(*uses[use].attachment));
      // A file that the runs did not know may be one of theirs under a new name.
      const bool strays = std::ranges::any_of(ends_, [&paths](const auto& entry) {
        return entry.second.before.exists() && !paths.contains(entry.first);
      });
      for (const Weave& weave : uses[use].attachment->weaves) {
        const auto touched = [this](const FileVersion& version) {
          return ends_.contains(version.path);
        };
        const bool owed = uses[use].whole && FloorOf(weave) < weave.last();
        if (owed || strays || std::ranges::any_of(weave.versions, touched))
          wanted.emplace_back(use, &weave);
      }
    }
    ABX_TRY(LookUpUntouched(wanted));
    ABX_TRY(ApplyAll(wanted, uses));
    for (const LoggedChange& change : commit_.changes) {
      if (drafts_.contains(change.path) || drafts_.contains(change.old_path())) {
        ABX_TRY(FollowRename(change));
      } else {
        AddAsLogged(change, {}, judgement_.findings);
      }
    }
    for (const auto& [path, draft] : drafts_) Compare(path, draft);
    return std::move(judgement_);
  }

 private:
  using Wanted = std::vector<std::pair<size_t, const Weave*>>;  // Each with its use.
  struct Ends {
    TreeEntry before;
    TreeEntry after;
  };
  struct Draft {
    bool exists() const { return mode != TreeEntry().mode; }

    std::string mode = TreeEntry().mode;
    ExpectedFile file = {};
    bool opaque = false;
    // Who last gave it another name or mode, and who last made or deleted it.
    std::optional<LineSource> moved_by = {};
    std::optional<LineSource> made_by = {};
  };

  size_t FloorOf(const Weave& weave) const {
    return reached_.contains(&weave) ? reached_.at(&weave) : 0;
  }

  absl::Status LookUpUntouched(const Wanted& wanted) {
    Strings paths;
    for (const auto& entry : wanted) {
      for (const FileVersion& version : entry.second->versions) {
        if (ends_.try_emplace(version.path).second) paths.push_back(version.path);
      }
    }
    for (size_t first = 0; !commit_.parents.empty() && first < paths.size();
         first += kPathsInOneCommand) {
      Strings command = {"ls-tree", "-r", "-z", "--full-tree", commit_.parents[0], "--"};
      Extend(command,
             std::span(paths).subspan(first, std::min(kPathsInOneCommand, paths.size() - first)));
      ABX_LET(const Strings lines, git_.WithVariable("GIT_LITERAL_PATHSPECS", "1").Names(command));
      for (const std::string& line : lines) {
        const size_t tab = line.find('\t');
        const std::vector<std::string_view> facts =
            Split(std::string_view(line).substr(0, tab), ' ');
        const auto found = ends_.find(line.substr(tab + 1));
        if (found != ends_.end() && !found->second.before.exists())
          found->second.before = found->second.after = {Cat(facts.at(0)), Cat(facts.at(2))};
      }
    }
    std::vector<TreeEntry> entries;
    for (const auto& entry : wanted) {
      for (const FileVersion& version : entry.second->versions)
        Extend(entries, {ends_[version.path].before, ends_[version.path].after});
    }
    return reader_.Load(entries);
  }

  absl::Status Open(const std::string& path) {
    if (drafts_.contains(path)) return absl::OkStatus();
    const auto& [before, after] = ends_[path];
    ABX_TRY(reader_.Load({before, after}));
    drafts_[path] = {before.mode, ExpectedFile(reader_.Of(before).lines),
                     reader_.Of(before).opaque};
    return absl::OkStatus();
  }

  // Where each version of the weave is. The target branch may have renamed its file.
  absl::StatusOr<Strings> PlacesOf(const Weave& weave, size_t use) {
    Strings places;
    for (const FileVersion& version : weave.versions) {
      ABX_TRY(Open(places.emplace_back(version.path)));
    }
    const auto there = [this](const std::string& path) { return drafts_[path].exists(); };
    const FileVersion& start = weave.versions[FloorOf(weave)];
    if (!start.entry.exists() || there(start.path)) return places;
    if (const auto later = std::ranges::find_if(places, there); later != places.end()) {
      std::ranges::replace(places, start.path, std::string(*later));
      return places;
    }
    std::vector<TreeEntry> entries;
    for (const LoggedChange& change : commit_.changes) entries.push_back(change.before);
    ABX_TRY(reader_.Load(entries));
    const LineDigests first = weave.LinesIn(FloorOf(weave));
    std::string best;
    size_t least = SIZE_MAX;
    for (const LoggedChange& change : commit_.changes) {
      const LineDigests& lines = reader_.Of(change.before).lines;
      const size_t apart = LinesApart(first, lines);
      if (!woven_[use].contains(change.old_path()) && 2 * apart <= first.size() + lines.size() &&
          !lines.empty() && apart < least) {
        best = change.old_path();
        least = apart;
      }
    }
    if (best.empty()) return places;
    std::ranges::replace(places, start.path, best);
    ABX_TRY(Open(best));
    return places;
  }

  // The version that the file is most like. Of equals, it is the first that is not behind `floor`.
  size_t Nearest(const Weave& weave, const Strings& places, size_t floor) {
    std::pair best(SIZE_MAX, floor);
    for (size_t step = 0; step < places.size() && best.first > 0; ++step) {
      const size_t version = (floor + step) % places.size();
      const Draft& draft = drafts_[places[version]];
      const LineDigests lines = draft.file.lines();
      const LineDigests theirs = weave.LinesIn(version);
      const size_t apart = LinesApart(lines, theirs) + (lines == theirs ? 0 : 1) +
                           (draft.mode == weave.versions[version].entry.mode ? 0 : 1);
      if (apart < best.first) best = {apart, version};
    }
    return best.second;
  }

  size_t DistanceFromCommit(const Draft& draft, const std::string& path) {
    const TreeEntry& after = ends_[path].after;
    const LineDigests lines = draft.file.lines();
    const LineDigests& real = reader_.Of(after).lines;
    const auto lost = static_cast<size_t>(std::ranges::count(MatchLines(lines, real), kNoLine));
    return (2 * lost) + real.size() - lines.size() + (draft.mode == after.mode ? 0 : 1);
  }

  Draft Changed(const Weave& weave, const Strings& places, size_t from, size_t to, size_t use) {
    Draft draft = drafts_[places[from]];
    if (from == to) return draft;
    const LineDigests lines = draft.file.lines();
    const bool partly_there =
        LinesApart(lines, weave.LinesIn(to)) < LinesApart(lines, weave.LinesIn(from));
    draft.file.Apply(weave, from, to, use, partly_there);
    const FileVersion& start = weave.versions[from];
    const FileVersion& end = weave.versions[to];
    const LineSource source{use, weave.MoverBetween(from, to)};
    if (places[from] != places[to]) draft.moved_by = source;
    if (start.entry.mode != end.entry.mode && draft.mode != end.entry.mode) {
      (draft.exists() && end.entry.exists() ? draft.moved_by : draft.made_by) = source;
      draft.mode = end.entry.mode;
    }
    return draft;
  }

  // In the order of their uses. Within one, a file is renamed only once its new name is free.
  absl::Status ApplyAll(const Wanted& wanted, const std::vector<AttachmentUse>& uses) {
    std::map<std::pair<size_t, std::string>, const Weave*> by_start;
    for (const auto& [use, weave] : wanted) by_start[{use, weave->versions.front().path}] = weave;
    std::set<const Weave*> taken;
    for (const auto& [use, first] : wanted) {
      std::vector<const Weave*> chain;
      for (const Weave* weave = first; weave != nullptr && taken.insert(weave).second;
           weave = by_start[{use, weave->versions.back().path}])
        chain.push_back(weave);
      for (const Weave* weave : chain | std::views::reverse)
        ABX_TRY(Apply(*weave, use, uses[use].whole));
    }
    return absl::OkStatus();
  }

  absl::Status Apply(const Weave& weave, size_t use, bool whole) {
    ABX_LET(const Strings places, PlacesOf(weave, use));
    const size_t floor = FloorOf(weave);
    const bool no_choice = whole && floor == 0 && weave.last() == 1;
    struct Trial {
      size_t distance = SIZE_MAX;
      size_t from = 0;
      size_t to = 0;
      Draft draft = {};
    } best;
    const auto try_from = [&](size_t from) {
      for (size_t to = whole ? weave.last() : from; to <= weave.last() && best.distance > 0; ++to) {
        Draft draft = Changed(weave, places, from, to, use);
        const size_t distance = no_choice ? 0 : DistanceFromCommit(draft, places[to]);
        if (distance < best.distance) best = {distance, from, to, std::move(draft)};
      }
    };
    try_from(floor);
    // The base may have earlier commits of the run, or a revert may have undone them. A likeness
    // to the last version is no proof that the work is done.
    if (best.distance > 0) {
      const size_t nearest = Nearest(weave, places, floor);
      if (const size_t from = std::min(nearest, weave.last() - 1);
          nearest != floor && from != floor)
        try_from(from);
    }
    judgement_.reached[&weave] = best.to;
    const std::string& was = places[best.from];
    // A file that is in the way must not drop out of the comparison.
    const std::string& now = drafts_[places[best.to]].exists() ? was : places[best.to];
    drafts_[was] = {};
    drafts_[now] = std::move(best.draft);
    return absl::OkStatus();
  }

  absl::Status FollowRename(const LoggedChange& change) {
    ABX_TRY(Open(change.path));
    ABX_TRY(Open(change.old_path()));
    if (change.from.empty() || drafts_[change.path].exists() || !drafts_[change.from].exists())
      return absl::OkStatus();
    drafts_[change.path] = std::exchange(drafts_[change.from], {});
    drafts_[change.path].moved_by.emplace();
    return absl::OkStatus();
  }

  void Compare(const std::string& path, const Draft& draft) {
    const auto& [before, after] = ends_[path];
    const FileLines& real = reader_.Of(after);
    std::vector<ChangeFinding> lines;
    for (const auto& [kind, number, source] : draft.file.Compare(real.lines)) {
      const std::string_view word = kFindingKinds.at(static_cast<size_t>(kind));
      if (!lines.empty() && lines.back().kind == word && lines.back().source == source &&
          lines.back().first + (word == "omitted" ? 0 : lines.back().count) == number) {
        ++lines.back().count;
      } else {
        lines.push_back({path, word, number, 1, source});
      }
    }
    const bool foreign = std::ranges::any_of(lines, &ChangeFinding::foreign);
    std::optional<LineSource> whole = draft.moved_by;
    if (lines.empty() && !whole && before != after) whole = draft.made_by;
    if ((draft.opaque || real.opaque) && !lines.empty()) {
      if (foreign || !whole || whole->use != kNoLine)
        whole = foreign ? LineSource() : lines.back().source;
      lines.clear();
    }
    if (draft.mode != after.mode && ((draft.exists() && after.exists()) || !foreign))
      whole.emplace();
    if (whole) judgement_.findings.push_back({path, "file", 0, 0, *whole});
    Extend(judgement_.findings, lines);
    Extend(judgement_.superseded, draft.file.superseded());
  }

  const Git& git_;
  LineReader& reader_;
  const LoggedCommit& commit_;
  const VersionsReached& reached_;
  std::vector<std::set<std::string>> woven_;  // For each use, every path of its weaves.
  std::map<std::string, Ends> ends_;
  std::map<std::string, Draft> drafts_;
  Judgement judgement_;
};

}  // namespace

void AddAsLogged(const LoggedChange& change, LineSource source,
                 std::vector<ChangeFinding>& findings) {
  const bool both = change.before.exists() && change.after.exists();
  const bool link = change.before.is_submodule() || change.after.is_submodule();
  if (link || change.hunks.empty() || !change.from.empty() ||
      (both && change.before.mode != change.after.mode))
    findings.push_back({change.path, "file", 0, 0, source});
  for (size_t i = 0; !link && i < change.hunks.size(); ++i) {
    const LoggedHunk& hunk = change.hunks[i];
    if (hunk.old_count > 0)
      findings.push_back({change.path, "removed", hunk.old_first, hunk.old_count, source});
    if (hunk.new_count > 0)
      findings.push_back({change.path, "added", hunk.new_first, hunk.new_count, source});
  }
}

uint64_t Judgement::CountForeign() const {
  uint64_t count = 0;
  for (const ChangeFinding& finding : findings)
    count += finding.foreign() ? std::max<uint64_t>(finding.count, 1) : 0;
  return count;
}

std::vector<TreeEntry> EntriesToJudge(const LoggedCommit& commit, const Attachment& attachment) {
  std::vector<TreeEntry> entries;
  const std::set<std::string> paths = PathsOf(attachment);
  for (const LoggedChange& change : commit.changes) {
    if (paths.contains(change.path) || paths.contains(change.from))
      Extend(entries, {change.before, change.after});
  }
  return entries;
}

absl::StatusOr<Judgement> JudgeCommit(const Git& git, LineReader& reader,
                                      const LoggedCommit& commit,
                                      const std::vector<AttachmentUse>& uses,
                                      const VersionsReached& reached) {
  return CommitJudge(git, reader, commit, reached).Judge(uses);
}

}  // namespace agentbox
