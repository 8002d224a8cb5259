#include "workspace/kept_repository.h"

#include <fcntl.h>

#include <ranges>

#include "base/encoding.h"
#include "base/trees.h"

namespace agentbox {
namespace {

constexpr size_t kMaxListBytes = size_t{256} << 20;
constexpr std::string_view kDetached = "refs/heads/detached-";

// "new" has the commits that are not known, and "loose" those that only a reflog or another
// worktree leads to.
constexpr std::string_view kKeepScript = R"(
git() { command git --no-replace-objects -c core.fsmonitor=false -c core.compression=1 OPTIONS "$@"; }
number=0
for repository; do
  out=$HOME/$number
  number=$((number + 1))
  (
    set -e
    cd "./$repository"
    export GIT_DIR=.git
    git rev-parse --show-object-format > "$out/format"
    git ls-files -z > "$out/staged" || :
    git symbolic-ref -q HEAD > "$out/branch" || :
    if git rev-parse -q --verify HEAD > "$out/commit"; then
      git ls-tree -r -z --name-only HEAD > "$out/committed"
      git for-each-ref --no-merged=HEAD --format='%(refname)' refs/heads > "$out/unmerged"
    fi
    git for-each-ref --format='%(objectname) %(refname) %(symref)' > "$out/refs"
    if git rev-parse -q --verify refs/stash > /dev/null; then
      git log -g --no-show-signature --format='%H %gs' refs/stash > "$out/stashes"
    fi
    git worktree list --porcelain > "$out/worktrees"
    shallow=$(git rev-parse --git-path shallow)
    [ ! -f "$shallow" ] || cat "$shallow" > "$out/shallow"
    list() { git rev-list --ignore-missing --all --reflog --stdin "$@"; }
    list < "$out/known" > "$out/new"
    if [ -s "$out/new" ]; then
      cat "$out/commit" "$out/refs" "$out/stashes" 2>/dev/null | sed 's/ .*//; s/^/^/' |
        cat - "$out/known" | list --parents > "$out/loose"
    fi
    list --objects --no-object-names --missing=allow-any < "$out/known" > "$out/objects"
    [ ! -s "$out/objects" ] || git pack-objects -q --stdout --window=0 < "$out/objects" > "$out/pack"
    : > "$out/whole"
  )
done
exit 0
)";

bool IsObjectId(std::string_view text) { return IsLowerHex(text, 40) || IsLowerHex(text, 64); }

std::set<std::string> SetOf(std::string_view text, char separator) {
  std::set<std::string> names;
  for (const std::string_view name : Fields(text, separator)) names.emplace_hint(names.end(), name);
  return names;
}

}  // namespace

absl::Status KeptRepository::Keep(const std::vector<Wanted>& wanted, const fs::path& into,
                                  const InBox& in_box) {
  Strings argv = {"/bin/sh", "-c",
                  ReplaceAll(kKeepScript, "OPTIONS", Join(FrugalGitOptions(), " ")), "sh"};
  for (size_t number = 0; number < wanted.size(); ++number) {
    std::string known;
    for (const std::string& id : wanted[number].known) Append(known, '^', id, '\n');
    ABX_TRY(MakePrivateDirectories(into / Cat(number)));
    ABX_TRY(WriteScratchFile(into / Cat(number) / "known", known));
    argv.push_back(wanted[number].path);
  }
  return wanted.empty() ? absl::OkStatus() : in_box(std::move(argv), into);
}

absl::StatusOr<UniqueFd> KeptRepository::Open(const char* name) const {
  return OpenBeneath(directory_.parent_path(), directory_.filename() / name, O_RDONLY);
}

std::string KeptRepository::Read(const char* name) const {
  const absl::StatusOr<UniqueFd> file = Open(name);
  return file.ok() ? ReadAll(file->get(), kMaxListBytes, name).value_or("") : "";
}

Strings KeptRepository::Lines(const char* name) const {
  const std::string text = Read(name);
  const std::vector<std::string_view> lines = Fields(text, '\n');
  return {lines.begin(), lines.end()};
}

bool KeptRepository::whole() const { return Open("whole").ok(); }

std::set<std::string> KeptRepository::Staged() const { return SetOf(Read("staged"), '\0'); }
std::set<std::string> KeptRepository::Committed() const { return SetOf(Read("committed"), '\0'); }

std::string KeptRepository::ObjectFormat() const {
  return Trim(Read("format")) == "sha256" ? "sha256" : "sha1";
}

std::map<std::string, std::string> KeptRepository::Refs() const {
  std::map<std::string, std::string> refs;
  for (const std::string& line : Lines("refs")) {
    const std::vector<std::string_view> words = Fields(line, ' ');
    // A replacement is a setting: it would change what other commits seem to hold.
    if (words.size() == 2 && IsObjectId(words[0]) && words[1].starts_with("refs/") &&
        words[1] != "refs/stash" && !words[1].starts_with("refs/replace/"))
      refs[Cat(words[1])] = words[0];
  }
  const Strings loose = Lines("loose");
  std::set<std::string_view> parents;
  for (const std::string& line : loose) {
    const std::vector<std::string_view> ids = Split(line, ' ');
    parents.insert(ids.begin() + 1, ids.end());
  }
  const std::set<std::string> worktrees = SetOf(Read("worktrees"), '\n');
  for (const std::string& line : loose) {
    const std::string id = line.substr(0, line.find(' '));
    if (!IsObjectId(id)) continue;
    if (worktrees.contains("HEAD " + id)) {
      refs[Cat(kDetached, id.substr(0, 12))] = id;
    } else if (!parents.contains(id)) {
      refs["refs/dropped/" + id.substr(0, 12)] = id;
    }
  }
  return refs;
}

Strings KeptRepository::SideBranches() const {
  const std::set<std::string> fresh = SetOf(Read("new"), '\n');
  const std::set<std::string> unmerged = SetOf(Read("unmerged"), '\n');
  const bool unborn = Read("commit").empty();
  Strings names;
  for (const auto& [ref, id] : Refs()) {
    std::string_view name = ref;
    if (fresh.contains(id) && (unborn || unmerged.contains(ref) || ref.starts_with(kDetached)) &&
        Consume(name, "refs/heads/"))
      names.emplace_back(name);
  }
  return names;
}

std::string KeptRepository::Head() const {
  const std::string commit(Trim(Read("commit")));
  return IsObjectId(commit) ? commit : "";
}

absl::Status KeptRepository::Import(const Git& git, bool checked) const {
  const absl::StatusOr<UniqueFd> pack = Open("pack");
  if (!pack.ok()) return absl::OkStatus();
  Strings command = {"index-pack", "--stdin"};
  if (checked) command.emplace_back("--fsck-objects");
  return git.Feed(command, [&pack](const ByteSink& sink) {
    return StreamFile(Cat("/proc/self/fd/", pack->get()), sink);
  });
}

absl::Status KeptRepository::Restore(const Git& git, const fs::path& git_directory) const {
  std::string shallow;
  for (const std::string& id : Lines("shallow")) {
    if (IsObjectId(id)) Append(shallow, id, '\n');
  }
  if (!shallow.empty()) ABX_TRY(WriteScratchFile(git_directory / "shallow", shallow));
  ABX_TRY(Import(git, /*checked=*/false));
  const std::map<std::string, std::string> refs = Refs();
  Strings ids;
  for (const auto& [name, id] : refs) ids.push_back(id);
  ABX_LET(const std::vector<ObjectFacts> objects, LookUpObjects(git, ids));
  std::string commands;
  for (auto object = objects.begin(); const auto& [name, id] : refs) {
    if (!(object++)->type.empty()) Append(commands, "update ", name, '\0', id, '\0', '\0');
  }
  ABX_TRY(git.Do({"update-ref", "-z", "--stdin"}, commands));
  const Strings stashes = Lines("stashes");
  for (const std::string& line : std::views::reverse(stashes)) {
    const std::string id = line.substr(0, line.find(' '));
    if (!IsObjectId(id)) continue;
    ABX_TRY(git.Do({"update-ref", "--create-reflog", "-m",
                    line.size() > id.size() + 1 ? line.substr(id.size() + 1) : "stash",
                    "refs/stash", id}));
  }
  if (const std::string branch(Trim(Read("branch"))); branch.starts_with("refs/heads/"))
    return git.Do({"symbolic-ref", "HEAD", branch});
  return Head().empty() ? absl::OkStatus() : git.Do({"update-ref", "--no-deref", "HEAD", Head()});
}

}  // namespace agentbox
