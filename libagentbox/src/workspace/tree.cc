#include "workspace/tree.h"

#include <set>

#include "base/trees.h"

namespace agentbox {
namespace {

// Each line is "MODE TYPE ID\tPATH".
absl::StatusOr<TreeEntries> ReadListing(const Git& git, const Strings& arguments) {
  ABX_LET(const std::string listing, git.Run(arguments));
  TreeEntries entries;
  for (const std::string_view line : Fields(listing, '\0')) {
    const size_t tab = line.find('\t');
    const size_t id = line.rfind(' ', tab) + 1;
    if (!line.starts_with("040000")) {
      entries.emplace_hint(entries.end(), line.substr(tab + 1),
                           TreeEntry{Cat(line.substr(0, 6)), Cat(line.substr(id, tab - id))});
    }
  }
  return entries;
}

}  // namespace

absl::StatusOr<TreeEntries> ListTree(const Git& git, const std::string& tree) {
  return ReadListing(git, {"ls-tree", "-r", "-z", "--full-tree", tree});
}

absl::StatusOr<TreeEntries> ListSubmodules(const Git& git, const std::string& tree) {
  return ReadListing(git, {"ls-tree", "-r", "-d", "-z", "--full-tree", tree});
}

absl::StatusOr<std::vector<TreeChange>> CompareTrees(const Git& git, const std::string& before,
                                                     const std::string& after, bool find_renames) {
  std::vector<TreeChange> changes;
  if (before == after) return changes;
  ABX_LET(const Strings fields,
          git.Names({"diff-tree", "-r", "--raw", "-z", "--ignore-submodules=none",
                     find_renames ? "--find-renames" : "--no-renames", before, after}));
  // ":OLD_MODE NEW_MODE OLD NEW STATUS", then one or two paths.
  for (size_t i = 0; i + 1 < fields.size(); ++i) {
    const std::vector<std::string_view> facts = Fields(fields[i], ' ');
    TreeChange& change = changes.emplace_back();
    change.before = {Cat(facts[0].substr(1)), Cat(facts[2])};
    change.after = {Cat(facts[1]), Cat(facts[3])};
    if (facts[4][0] == 'R') change.from = fields[++i];
    change.path = fields[++i];
  }
  return changes;
}

absl::Status EditIndex(const Git& git, const TreeEntries& edits) {
  Strings removed;
  std::string added;
  for (const auto& [path, entry] : edits) {
    if (entry.exists()) {
      Append(added, entry.mode, ' ', entry.id, '\t', path, '\0');
    } else {
      removed.push_back(path);
    }
  }
  if (!removed.empty())
    ABX_TRY(git.Do({"update-index", "--force-remove", "-z", "--stdin"}, NulSeparated(removed)));
  return added.empty() ? absl::OkStatus() : git.Do({"update-index", "-z", "--index-info"}, added);
}

absl::StatusOr<std::string> WriteTree(const Git& git) {
  return git.Line({"write-tree", "--missing-ok"});
}

absl::StatusOr<std::string> EditTree(const Git& git, const std::string& tree,
                                     const TreeEntries& edits) {
  if (edits.empty()) return tree;
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(TemporaryDirectory()));
  const Git editor = git.WithIndex(scratch.path() / "index");
  ABX_TRY(editor.Do({"read-tree", tree}));
  ABX_TRY(EditIndex(editor, edits));
  return WriteTree(editor);
}

absl::StatusOr<std::vector<ObjectFacts>> LookUpObjects(const Git& git, const Strings& names) {
  std::vector<ObjectFacts> objects;
  if (names.empty()) return objects;
  ABX_LET(const std::string answers,
          git.Run({"cat-file", "-z", "--buffer", "--batch-check"}, NulSeparated(names)));
  std::string_view rest = answers;
  for (const std::string& name : names) {
    ObjectFacts& object = objects.emplace_back();
    // A name may hold a newline, and is repeated if there is no such object.
    if (Consume(rest, name + " missing\n")) continue;
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (const std::vector<std::string_view> facts = Fields(line, ' '); facts.size() == 3)
      object = {Cat(facts[0]), Cat(facts[1]), ParseUint(facts[2]).value_or(0)};
  }
  return objects;
}

absl::StatusOr<Strings> MatchInTree(const Git& git, const std::string& tree,
                                    const Strings& patterns) {
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(TemporaryDirectory()));
  const Git reader = git.WithIndex(scratch.path() / "index");
  ABX_TRY(reader.Do({"read-tree", tree}));
  Strings listing = {"ls-files", "-z", "--cached", "--ignored"};
  for (const std::string& pattern : patterns)
    listing.push_back("--exclude=" + (pattern.starts_with("./") ? pattern.substr(1) : pattern));
  return reader.Names(listing);
}

absl::StatusOr<std::string> ProtectInTree(const Git& git, const std::string& base,
                                          const std::string& tree, const Strings& patterns) {
  if (patterns.empty()) return tree;
  std::set<std::string> paths;
  for (const std::string& side : {base, tree}) {
    ABX_LET(const Strings matching, MatchInTree(git, side, patterns));
    paths.insert(matching.begin(), matching.end());
  }
  ABX_LET(const auto changes, CompareTrees(git, base, tree));
  TreeEntries edits;
  for (const TreeChange& change : changes) {
    if (paths.contains(change.path)) edits[change.path] = change.before;
  }
  return EditTree(git, tree, edits);
}

}  // namespace agentbox
