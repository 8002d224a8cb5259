#include "workspace/step_savepoint.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/trees.h"
#include "workspace/work.h"

namespace agentbox {
namespace {

constexpr std::string_view kGoneMode = "000000";
constexpr std::string_view kLinkMode = "120000";
constexpr std::string_view kSubmoduleMode = "160000";

struct SavedChange {
  bool has_contents() const { return mode != kGoneMode && mode != kSubmoduleMode; }
  Hash contents() const { return ToHash(FromHex(object).value_or("")).value_or(Hash()); }

  std::string path;
  std::string mode = Cat(kGoneMode);
  std::string object = {};  // For a submodule, its commit.
  bool ignored = false;
};

absl::StatusOr<std::vector<SavedChange>> ReadSavedStep(const ObjectFile& objects, const Hash& id) {
  ABX_LET(const std::string text, objects.Read(id));
  const Json list = Json::ParseOrNull(text);
  std::vector<SavedChange> changes;
  for (const Json& item : list.items()) {
    const SavedChange& change =
        changes.emplace_back(SavedChange{item["path"].bytes(), item["mode"].bytes(),
                                         item["object"].bytes(), item["ignored"].is_true()});
    // A worker's may name anything.
    if (!IsLowerHex(change.mode, 6) || !IsWord(change.object + '0', "") || change.path.empty() ||
        change.path.starts_with('/') || Has(fs::path(change.path), "..") ||
        IsInRepository(change.path))
      return Damaged(ToHex(AsBytes(id)), " is not the savepoint of a step");
  }
  return changes;
}

// Git gives each as a line with its size, its bytes, and a newline.
absl::Status StoreBlobs(const Git& git, std::vector<SavedChange>& changes, ObjectFile& objects) {
  std::vector<SavedChange*> wanted;
  std::string ids;
  for (SavedChange& change : changes) {
    if (!change.has_contents()) continue;
    wanted.push_back(&change);
    Append(ids, change.object, '\n');
  }
  if (wanted.empty()) return absl::OkStatus();
  std::string held;
  size_t done = 0;
  const auto take = [&](std::string_view piece) -> absl::Status {
    std::string_view rest = held += piece;
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      const std::optional<uint64_t> size = ParseUint(rest.substr(0, end));
      if (!size) return Unready("git lacks the contents of ", wanted.at(done)->path);
      if (rest.size() < end + *size + 2) break;
      ABX_LET(const Hash id, objects.Add(rest.substr(end + 1, *size)));
      wanted.at(done++)->object = ToHex(AsBytes(id));
      rest.remove_prefix(end + *size + 2);
    }
    held.erase(0, held.size() - rest.size());
    return absl::OkStatus();
  };
  return git.Stream({"cat-file", "--batch=%(objectsize)"}, ids, take);
}

absl::StatusOr<SavedChange> StoreIgnored(const fs::path& files, const std::string& name,
                                         ObjectFile& objects) {
  std::error_code error;
  const fs::path target = fs::read_symlink(files / name, error);
  if (!error) {
    ABX_LET(const Hash id, objects.Add(target.native()));
    return SavedChange{name, Cat(kLinkMode), ToHex(AsBytes(id)), true};
  }
  ABX_LET(const UniqueFd file, OpenBeneath(files, name, O_RDONLY));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return Errno("read ", name);
  auto size = static_cast<uint64_t>(status.st_size);
  ABX_LET(const Hash id, objects.AddFile(file.get(), size));
  return SavedChange{name, (status.st_mode & S_IXUSR) != 0 ? "100755" : "100644",
                     ToHex(AsBytes(id)), true};
}

}  // namespace

absl::StatusOr<std::optional<Hash>> SaveStep(const Git& git, const std::string& before,
                                             const StepStager::Staged& staged,
                                             const fs::path& files, ObjectFile& objects) {
  std::vector<SavedChange> changes;
  if (before != staged.tree) {
    ABX_LET(const std::vector<TreeChange> differing, CompareTrees(git, before, staged.tree));
    for (const TreeChange& change : differing)
      changes.push_back(
          {change.path, change.after.mode, change.after.exists() ? change.after.id : ""});
  }
  // So that a file can take a directory's place.
  std::ranges::stable_partition(changes, [](const auto& each) { return each.mode == kGoneMode; });
  std::set<std::string> gone(staged.gone.begin(), staged.gone.end());
  for (const SavedChange& change : changes) {
    if (change.mode == kGoneMode) gone.erase(change.path);
  }
  for (const std::string& name : gone) changes.push_back({.path = name, .ignored = true});
  if (changes.empty() && staged.ignored.empty()) return std::nullopt;
  Hash id{};
  const auto store = [&]() -> absl::Status {
    ABX_TRY(StoreBlobs(git, changes, objects));
    for (const std::string& name : staged.ignored) {
      ABX_LET(changes.emplace_back(), StoreIgnored(files, name, objects));
    }
    Json::Array list;
    for (const SavedChange& change : changes) {
      list.push_back(Json::Object({{"path", change.path},
                                   {"mode", change.mode},
                                   {"object", OrNull(change.object)},
                                   {"ignored", change.ignored}}));
    }
    ABX_LET(id, objects.Add(Json(std::move(list)).Canonical()));
    return absl::OkStatus();
  };
  ABX_TRY(objects.Write(store));
  return id;
}

absl::Status CheckSavedStep(const ObjectFile& objects, const Hash& id) {
  ABX_LET(const std::vector<SavedChange> changes, ReadSavedStep(objects, id));
  const ByteSink nowhere = [](std::string_view /*piece*/) { return absl::OkStatus(); };
  for (const SavedChange& change : changes) {
    if (change.has_contents()) ABX_TRY(objects.Stream(change.contents(), nowhere));
  }
  return absl::OkStatus();
}

absl::Status ImportSavedStep(const ObjectFile& objects, const Hash& id, const ByteSink& sink) {
  ABX_LET(const std::vector<SavedChange> changes, ReadSavedStep(objects, id));
  for (const SavedChange& change : changes) {
    if (change.ignored) continue;
    const std::string path = QuoteForGit(change.path);
    if (!change.has_contents()) {
      ABX_TRY(sink(change.mode == kGoneMode
                       ? Cat("D ", path, '\n')
                       : Cat("M ", change.mode, ' ', change.object, ' ', path, '\n')));
      continue;
    }
    ABX_LET(const std::string contents, objects.Read(change.contents()));
    ABX_TRY(sink(Cat("M ", change.mode, " inline ", path, "\ndata ", contents.size(), '\n',
                     contents, '\n')));
  }
  return absl::OkStatus();
}

absl::Status WriteIgnoredFiles(const ObjectFile& objects, const std::vector<Hash>& ids,
                               const fs::path& into) {
  std::map<std::string, SavedChange> files;
  for (const Hash& id : ids) {
    ABX_LET(const std::vector<SavedChange> changes, ReadSavedStep(objects, id));
    for (const SavedChange& change : changes) {
      if (change.ignored) files.insert_or_assign(change.path, change);
    }
  }
  for (const auto& [name, change] : files) {
    if (OpenAbove(into, name, /*make=*/false).ok()) ABX_TRY(RemoveTree(into / name));
    if (!change.has_contents()) continue;
    ABX_LET(const std::string contents, objects.Read(change.contents()));
    ABX_LET(const UniqueFd above, OpenAbove(into, name, /*make=*/true));
    if (change.mode == kLinkMode) {
      if (symlinkat(contents.c_str(), above.get(), fs::path(name).filename().c_str()) != 0)
        return Errno("create ", name);
      continue;
    }
    ABX_LET(const UniqueFd file, OpenFile(into / name, O_WRONLY | O_CREAT | O_EXCL,
                                          change.mode == "100755" ? 0777 : 0666));
    ABX_TRY(WriteAll(file.get(), contents, name));
  }
  return absl::OkStatus();
}

// All of git's raw records come first, and then the numbers in the same order.
absl::StatusOr<std::vector<StepFile>> CountChanges(const Git& git, const std::string& before,
                                                   const std::string& after) {
  std::vector<StepFile> files;
  if (before == after) return files;
  ABX_LET(const Strings fields,
          git.Names({"diff-tree", "-r", "-z", "-M", "--raw", "--numstat", before, after}));
  size_t at = 0;
  for (; at + 1 < fields.size() && fields[at].starts_with(':'); at += 2) {
    const char letter = fields[at][fields[at].rfind(' ') + 1];
    StepFile& file = files.emplace_back(StepFile{.change = "modified"});
    if (letter == 'A' || letter == 'D') file.change = letter == 'A' ? "added" : "deleted";
    if (letter == 'R') {
      file.change = "renamed";
      file.from = fields[++at];
    }
    file.path = fields.at(at + 1);
  }
  for (StepFile& file : files) {
    const std::vector<std::string_view> numbers = Split(fields.at(at), '\t');
    file.lines_added = ParseUint(numbers[0]).value_or(0);
    file.lines_removed = ParseUint(numbers.at(1)).value_or(0);
    at += file.from.empty() ? 1U : 3U;
  }
  return files;
}

absl::StatusOr<Repository> EmptyRepository(const fs::path& place) {
  const fs::path directory = place / ".git";
  ABX_TRY(MakePrivateDirectories(directory));
  ABX_TRY(InitGitDirectory(directory, "sha1"));
  const Git git = Git::Own(directory, place, directory / "index");
  ABX_LET(const std::string tree, git.Line({"mktree"}));
  ABX_LET(const std::string commit,
          git.Line({"hash-object", "-t", "commit", "-w", "--stdin"},
                   Cat("tree ", tree, "\nauthor A <a@b> 0 +0000\ncommitter A <a@b> 0 +0000\n\n")));
  return Repository{place, directory, "sha1", commit};
}

}  // namespace agentbox
