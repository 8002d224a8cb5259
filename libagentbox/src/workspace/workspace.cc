#include "workspace/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/error.h"
#include "base/thread.h"
#include "base/trees.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

// Outranks the project's own attributes: files are copied and compared byte for byte.
constexpr std::string_view kRawAttributes =
    "* -text -filter -ident !eol !working-tree-encoding !diff\n";

// Some agents make git pass over the system's settings.
constexpr std::string_view kAuthor = "[user]\nname = Agent\nemail = agent@agentbox.invalid\n";

// What `git init` would make, without its templates.
absl::Status InitGitDirectory(const fs::path& directory, const Repository& source) {
  for (const char* name : {"objects/info", "objects/pack", "refs/heads", "info"}) {
    ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory / name));
  }
  const std::string config =
      source.object_format == "sha1"
          ? "[core]\nrepositoryformatversion = 0\n"
          : Cat("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = ",
                source.object_format, '\n');
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "config", Cat(config, kAuthor)));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "HEAD", "ref: refs/heads/main\n"));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "refs/heads/main", source.head + "\n"));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "info/attributes", kRawAttributes));
  ABX_RETURN_IF_ERROR(
      CopyContents(source.git_directory / "info/exclude", directory / "info/exclude"));
  return CopyContents(source.git_directory / "shallow", directory / "shallow");
}

// A git directory that reads the source's objects and writes only its own.
absl::Status InitBorrowing(const fs::path& directory, const Repository& source) {
  ABX_RETURN_IF_ERROR(InitGitDirectory(directory, source));
  const std::string objects = source.git_directory / "objects";
  const std::string quoted =
      ReplaceAll(ReplaceAll(ReplaceAll(objects, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
  return WriteScratchFile(directory / "objects/info/alternates", Cat('"', quoted, "\"\n"));
}

// Removes what would make git run a box's configuration or wait for ever, and makes the rest
// readable.
absl::Status Disarm(const fs::path& root) {
  chmod(root.c_str(), 0700);
  return WalkTree(root,
                  [&root](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
                    const mode_t mode = status.st_mode;
                    const bool storable = S_ISDIR(mode) || S_ISREG(mode) || S_ISLNK(mode);
                    if (!storable || Lower(name.filename().native()) == ".git") {
                      ABX_RETURN_IF_ERROR(RemoveTree(root / name));
                      return false;
                    }
                    const mode_t needed = S_ISDIR(mode) ? S_IRWXU : S_IRUSR;
                    if ((mode & needed) != needed)
                      chmod((root / name).c_str(), (mode & 0777) | needed);
                    return true;
                  });
}

}  // namespace

absl::StatusOr<WorkspaceMaker> WorkspaceMaker::Create(Repository source, const fs::path& scratch,
                                                      uint64_t history) {
  WorkspaceMaker maker(std::move(source), scratch, history);
  ABX_RETURN_IF_ERROR(InitBorrowing(maker.store_, maker.source_));
  return maker;
}

absl::StatusOr<std::string> WorkspaceMaker::UncommittedTree() const {
  ABX_ASSIGN_OR_RETURN(const std::string listing,
                       Git::InCheckout(source_.root)
                           .Run({"status", "--porcelain", "-z", "--no-renames",
                                 "--untracked-files=all", "--ignore-submodules=all"}));
  std::string gone;
  std::string there;
  for (const std::string_view entry : Fields(listing, '\0')) {
    const std::string_view name = entry.substr(3);
    const fs::path path = source_.root / name;
    std::error_code ignored;
    const bool file = Exists(path) && !fs::is_directory(fs::symlink_status(path, ignored)) &&
                      ResolveExisting(path.parent_path()) == path.parent_path();
    // A name that ends in a slash is a repository of its own.
    if (!name.ends_with('/')) Append(file ? there : gone, name, '\0');
  }
  const Git git = Git::Own(store_, source_.root, scratch_ / "spare.index");
  ABX_RETURN_IF_ERROR(git.Run({"read-tree", base()}).status());
  ABX_RETURN_IF_ERROR(git.Run({"update-index", "--force-remove", "-z", "--stdin"}, gone).status());
  ABX_RETURN_IF_ERROR(
      git.Run({"update-index", "--add", "--replace", "-z", "--stdin"}, there).status());
  return git.Line({"write-tree"});
}

absl::StatusOr<std::string> WorkspaceMaker::PatchedTree(const fs::path& patch) const {
  return ApplyToIndex(git(), base(), patch);
}

absl::Status WorkspaceMaker::Rebase(const std::string& tree) {
  ABX_ASSIGN_OR_RETURN(
      source_.head, git().Line({"commit-tree", "-m", "Uncommitted changes", "-p", base(), tree}));
  return absl::OkStatus();
}

absl::Status WorkspaceMaker::Include(const std::vector<std::string>& patterns) {
  if (patterns.empty()) return absl::OkStatus();
  const Git git = Git::InCheckout(source_.root);
  std::vector<std::string> listing = {"ls-files", "-z", "--others", "--ignored"};
  for (const std::string& pattern : patterns) listing.push_back("--exclude=" + pattern);
  ABX_ASSIGN_OR_RETURN(const std::string matching, git.Run(listing));
  // It fails if none is ignored.
  const std::string ignored = git.Run({"check-ignore", "-z", "--stdin"}, matching).value_or("");
  // Copied once, so that the agent and the checks get the same.
  for (const std::string_view name : Fields(ignored, '\0')) {
    if (name.ends_with('/')) continue;
    ABX_RETURN_IF_ERROR(CopyTree(source_.root / name, scratch_ / "included" / name));
    included_.emplace_back(name);
  }
  return absl::OkStatus();
}

void WorkspaceMaker::NoteUncommitted() {
  const auto ask = [git = Git::InCheckout(source_.root), answer = uncommitted_] {
    *answer = git.Run({"status", "--porcelain", "--ignore-submodules=dirty"}).value_or("");
  };
  if (absl::StatusOr<std::jthread> thread = StartThread(ask); thread.ok())
    asking_ = *std::move(thread);
}

absl::Status WorkspaceMaker::Ignore(const std::vector<std::string>& paths) const {
  std::string lines = "\n";
  for (const std::string& path : paths) {
    lines += '/';
    for (const char c : path) lines += c == '\n' || c == '\r' ? "?" : Cat(c == '/' ? "" : "\\", c);
    lines += '\n';
  }
  ABX_ASSIGN_OR_RETURN(const UniqueFd file,
                       OpenFile(store_ / "info/exclude", O_WRONLY | O_CREAT | O_APPEND));
  return WriteAll(file.get(), lines, "the list of ignored files");
}

// Only the latest commits of the base: other branches, stashes and dropped commits stay outside the
// box, and the cost does not grow with the history.
absl::Status WorkspaceMaker::PackHistory() const {
  const fs::path directory = scratch_ / "history";
  if (Exists(directory)) return absl::OkStatus();
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory));
  ABX_ASSIGN_OR_RETURN(const std::string listing,
                       git().Run({"rev-list", "--parents", Cat("--max-count=", history_), base()}));
  const std::vector<std::string_view> lines = Fields(listing, '\n');
  std::set<std::string_view> kept;
  for (const std::string_view line : lines) kept.insert(line.substr(0, line.find(' ')));
  std::string ends;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> ids = Fields(line, ' ');
    if (!std::ranges::all_of(ids, [&kept](std::string_view id) { return kept.contains(id); }))
      Append(ends, ids[0], '\n');
  }
  if (!ends.empty()) {
    ends += ReadFile(store_ / "shallow", size_t{64} << 20).value_or("");
    ABX_RETURN_IF_ERROR(WriteScratchFile(store_ / "shallow.new", ends));
    if (rename((store_ / "shallow.new").c_str(), (store_ / "shallow").c_str()) != 0)
      return Errno("write in ", store_);
  }
  return git()
      .Run({"pack-objects", "--quiet", "--revs", "--delta-base-offset", "--window=0",
            "--missing=allow-any", directory / "pack"},
           base() + "\n")
      .status();
}

absl::StatusOr<WorkspaceMaker::History> WorkspaceMaker::Export() const {
  ABX_RETURN_IF_ERROR(PackHistory());
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                       ListDirectory(AT_FDCWD, scratch_ / "history"));
  History history{.shallow = ReadFile(store_ / "shallow", size_t{64} << 20).value_or("")};
  for (const std::string& name : names) {
    if (name.ends_with(".pack")) history.pack = scratch_ / "history" / name;
  }
  return history;
}

absl::Status WorkspaceMaker::CheckOut(const fs::path& path, const fs::path& patch,
                                      const std::string& tree) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(path));
  const Git git = Git::Own(store_, path, IndexFor(path));
  absl::Status packed;
  {
    ABX_ASSIGN_OR_RETURN(const std::jthread packing, StartThread([&] { packed = PackHistory(); }));
    if (patch.empty()) {
      ABX_RETURN_IF_ERROR(git.Run({"read-tree", "--reset", "-u", base()}).status());
    } else {
      ABX_ASSIGN_OR_RETURN(const std::string patched, ApplyToIndex(git, base(), patch));
      if (patched != tree) return Damaged("base and patch do not give the tree that was recorded");
      ABX_RETURN_IF_ERROR(git.Run({"checkout-index", "--all", "--index"}).status());
    }
  }
  ABX_RETURN_IF_ERROR(packed);
  ABX_RETURN_IF_ERROR(Populate(path));
  if (patch.empty()) return absl::OkStatus();
  // The staged files' objects, which the history lacks.
  return git
      .Run({"pack-objects", "--quiet", "--revs", path / ".git/objects/pack/pack"},
           Cat(tree, "\n^", base(), "^{tree}\n"))
      .status();
}

absl::Status WorkspaceMaker::Populate(const fs::path& path) {
  const fs::path dot_git = path / ".git";
  ABX_RETURN_IF_ERROR(InitGitDirectory(dot_git, source_));
  ABX_RETURN_IF_ERROR(CopyContents(store_ / "shallow", dot_git / "shallow"));
  ABX_RETURN_IF_ERROR(CopyTree(IndexFor(path), dot_git / "index"));
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> packs,
                       ListDirectory(AT_FDCWD, scratch_ / "history"));
  for (const std::string& name : packs)
    ABX_RETURN_IF_ERROR(CopyTree(scratch_ / "history" / name, dot_git / "objects/pack" / name));
  filled_.clear();
  unfilled_.clear();
  ABX_RETURN_IF_ERROR(FillSubmodules(Git::Own(store_, path, IndexFor(path)), {}, path));
  // What the commit or the patch has in their place comes first.
  std::erase_if(included_, [&path](const std::string& name) { return !IsVacant(path, name); });
  for (const std::string& name : included_) {
    ABX_RETURN_IF_ERROR(CopyTree(scratch_ / "included" / name, path / name));
  }
  return absl::OkStatus();
}

// Submodules become plain files, from the objects that the user's checkout already has.
absl::Status WorkspaceMaker::FillSubmodules(const Git& git, const fs::path& relative,
                                            const fs::path& path) {
  if (!Exists(path / relative / ".gitmodules")) return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(const std::string entries, git.Run({"ls-files", "--stage", "-z"}));
  for (std::string_view entry : Fields(entries, '\0')) {
    if (!Consume(entry, "160000 ")) continue;
    const fs::path inner = relative / entry.substr(entry.find('\t') + 1);
    absl::StatusOr<Repository> module = Repository::Open(source_.root / inner);
    const fs::path store = scratch_ / "submodule";
    const Git inner_git = Git::Own(store, path / inner, store / "index");
    ABX_RETURN_IF_ERROR(RemoveTree(store));
    if (module.ok()) module->head = entry.substr(0, entry.find(' '));
    const bool filled = module.ok() && InitBorrowing(store, *module).ok() &&
                        inner_git.Run({"read-tree", "--reset", "-u", module->head}).ok();
    (filled ? filled_ : unfilled_).push_back(inner);
    if (filled) ABX_RETURN_IF_ERROR(FillSubmodules(inner_git, inner, path));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WorkspaceMaker::Snapshot(const fs::path& path, std::string_view also) {
  ABX_RETURN_IF_ERROR(Disarm(path));
  const Git git = Git::Own(store_, path, IndexFor(path));
  ABX_RETURN_IF_ERROR(git.Run({"add", "--all"}).status());
  // The agent may have changed what is ignored, and those were never the project's.
  if (!included_.empty()) {
    const std::string names = Join(included_, {"\0", 1}) + '\0';
    ABX_RETURN_IF_ERROR(
        git.Run({"update-index", "--force-remove", "-z", "--stdin"}, names).status());
  }
  // The list is the box's word, so keep only plain files that lie in the workspace.
  std::string wanted;
  for (const std::string_view name : Fields(also, '\0')) {
    const fs::path file = path / name;
    const bool inside = IsWithin(file, path) && file == file.lexically_normal() &&
                        ResolveExisting(file.parent_path()) == file.parent_path();
    std::error_code ignored;
    if (inside && Exists(file) && !fs::is_directory(fs::symlink_status(file, ignored)) &&
        !Has(included_, name))
      Append(wanted, name, '\0');
  }
  if (!wanted.empty())
    ABX_RETURN_IF_ERROR(git.Run({"update-index", "--add", "-z", "--stdin"}, wanted).status());
  return git.Line({"write-tree"});
}

std::vector<std::string> WorkspaceMaker::Caveats() {
  std::vector<std::string> caveats;
  asking_ = {};
  std::vector<std::string_view> changes = Fields(*uncommitted_, '\n');
  std::erase_if(changes, [](std::string_view line) { return line.ends_with("agentbox.toml"); });
  if (!changes.empty()) {
    constexpr size_t kNamed = 3;
    std::vector<std::string> paths;
    // Each line is two letters of status, a space and the path.
    for (const std::string_view line : std::span(changes).first(std::min(changes.size(), kNamed)))
      paths.emplace_back(line.substr(std::min<size_t>(3, line.size())));
    caveats.push_back(Cat(
        "the agent gets the last commit, without your uncommitted changes to ", Join(paths, ", "),
        changes.size() > kNamed ? Cat(" and ", changes.size() - kNamed, " more") : "",
        "; --dirty includes them"));
  }
  if (!filled_.empty())
    caveats.push_back("changes inside submodules are left out of the patch: " +
                      Join(filled_, ", "));
  if (!unfilled_.empty()) {
    caveats.push_back(
        Cat("these submodules are empty until you run `git submodule update --init --recursive`: ",
            Join(unfilled_, ", ")));
  }
  if (Contains(git().Run({"cat-file", "blob", base() + ":.gitattributes"}).value_or(""),
               "filter=lfs")) {
    caveats.emplace_back("Git LFS files are only pointers in the workspace");
  }
  return caveats;
}

}  // namespace agentbox
