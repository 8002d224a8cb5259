#include <set>

#include "coverage/commit_judge.h"

namespace agentbox {
namespace {

// The files of a merge that are a run's: those that are among its versions in the merge and in
// every parent. Otherwise a parent has something that the run never saw.
absl::StatusOr<std::map<std::string, LineSource>> RunsFilesIn(
    const Git& git, const LoggedCommit& merge, const std::vector<AttachmentUse>& uses) {
  std::map<std::string, LineSource> files;
  if (uses.empty()) return files;
  std::map<std::pair<std::string, std::string>, LineSource> versions;
  for (size_t use = 0; use < uses.size(); ++use) {
    for (const Weave& weave : uses[use].attachment->weaves) {
      for (const auto& [path, entry, author] : weave.versions)
        versions[{path, entry.id}] = {use, author};
    }
  }
  Strings paths = merge.conflicts;
  for (const LoggedChange& change : merge.changes) paths.push_back(change.path);
  Strings names;
  for (const std::string& path : paths) {
    for (const std::string& parent : merge.parents) names.push_back(Cat(parent, ':', path));
    names.push_back(Cat(merge.id, ':', path));
  }
  ABX_LET(const std::vector<ObjectFacts> facts, LookUpObjects(git, names));
  for (size_t i = 0; i < paths.size(); ++i) {
    const auto sides =
        std::span(facts).subspan(i * (merge.parents.size() + 1), merge.parents.size() + 1);
    const auto key = [&](const ObjectFacts& side) {
      return std::pair(paths[i], side.type.empty() ? "" : side.id);
    };
    if (std::ranges::all_of(sides,
                            [&](const ObjectFacts& side) { return versions.contains(key(side)); }))
      files[paths[i]] = versions[key(sides.back())];
  }
  return files;
}

}  // namespace

absl::StatusOr<Judgement> JudgeMerge(const Git& git, LineReader& reader, const LoggedCommit& merge,
                                     const std::vector<AttachmentUse>& uses,
                                     const VersionsReached& reached) {
  // It must have all of the work that it claims, whatever its parents had.
  const LoggedCommit after{merge.id, {merge.id}};
  ABX_LET(Judgement judgement, JudgeCommit(git, reader, after, uses, reached));
  ABX_LET(auto files, RunsFilesIn(git, merge, uses));
  std::set<std::string> conflicts(merge.conflicts.begin(), merge.conflicts.end());
  for (const LoggedChange& change : merge.changes) {
    const bool same_mode = change.before.mode == change.after.mode;
    // To keep both sides adds nothing to them.
    if (conflicts.erase(change.path) > 0 && same_mode && change.from.empty() &&
        !change.markers.empty() && ReplaceAll(change.markers, "<=>", "").empty())
      continue;
    AddAsLogged(change, same_mode || !change.after.exists() ? files[change.path] : LineSource(),
                judgement.findings);
  }
  // To take what git left there is a choice too.
  for (const std::string& path : conflicts)
    judgement.findings.push_back({path, "file", 0, 0, files[path]});
  return judgement;
}

}  // namespace agentbox
