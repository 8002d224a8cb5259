#include "run/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"

namespace agentbox {
namespace {

// Outranks the project's own attributes: files are copied and compared byte for byte.
constexpr std::string_view kRawAttributes =
    "* -text -filter -ident !eol !working-tree-encoding !diff\n";

absl::Status CopyIfPresent(const fs::path& from, const fs::path& to) {
  if (!Exists(from)) return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(const UniqueFd out, OpenFile(to, O_WRONLY | O_CREAT | O_TRUNC));
  return StreamFile(
      from, [&](std::string_view piece) { return WriteAll(out.get(), piece, to.native()); });
}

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
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "config", config));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "HEAD", "ref: refs/heads/main\n"));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "refs/heads/main", source.head + "\n"));
  ABX_RETURN_IF_ERROR(WriteScratchFile(directory / "info/attributes", kRawAttributes));
  ABX_RETURN_IF_ERROR(
      CopyIfPresent(source.git_directory / "info/exclude", directory / "info/exclude"));
  return CopyIfPresent(source.git_directory / "shallow", directory / "shallow");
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
  std::vector<fs::path> pending = {root};
  while (!pending.empty()) {
    const fs::path directory = std::move(pending.back());
    pending.pop_back();
    chmod(directory.c_str(), 0700);
    ABX_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(AT_FDCWD, directory));
    for (const std::string& name : names) {
      const fs::path path = directory / name;
      struct stat status{};
      if (lstat(path.c_str(), &status) != 0) return Errno("read ", path.native().substr(0, 200));
      const bool storable =
          S_ISDIR(status.st_mode) || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
      if (Lower(name) == ".git" || !storable) {
        ABX_RETURN_IF_ERROR(RemoveTree(path));
      } else if (S_ISDIR(status.st_mode)) {
        pending.push_back(path);
      } else if (S_ISREG(status.st_mode) && (status.st_mode & S_IRUSR) == 0) {
        chmod(path.c_str(), (status.st_mode & 0777) | S_IRUSR);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WorkspaceMaker> WorkspaceMaker::Create(Repository source, const fs::path& scratch) {
  WorkspaceMaker maker(std::move(source), scratch);
  ABX_RETURN_IF_ERROR(InitBorrowing(maker.store_, maker.source_));
  // Only the history of HEAD: other branches, stashes and dropped commits stay outside the box.
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(scratch / "history"));
  ABX_RETURN_IF_ERROR(maker.git()
                          .Run({"pack-objects", "--quiet", "--revs", "--delta-base-offset",
                                "--window=0", "--missing=allow-any", scratch / "history/pack"},
                               maker.base() + "\n")
                          .status());
  return maker;
}

absl::Status WorkspaceMaker::CheckOut(const fs::path& path) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(path));
  ABX_RETURN_IF_ERROR(Git::Own(store_, path, IndexFor(path)).Run({"read-tree", base()}).status());
  return Populate(path);
}

absl::Status WorkspaceMaker::CheckOutPatched(const fs::path& path, const fs::path& patch,
                                             const std::string& tree) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(path));
  const Git git = Git::Own(store_, path, IndexFor(path));
  ABX_RETURN_IF_ERROR(git.Run({"read-tree", base()}).status());
  if (std::error_code ignored; fs::file_size(patch, ignored) > 0) {
    ABX_RETURN_IF_ERROR(git.Run({"apply", "--cached", "--whitespace=nowarn", patch}).status());
  }
  ABX_ASSIGN_OR_RETURN(const std::string patched, git.Line({"write-tree"}));
  if (patched != tree) return Damaged("the patch does not give the tree that it was taken from");
  ABX_RETURN_IF_ERROR(Populate(path));
  // The staged files' objects, which the history lacks.
  return git
      .Run({"pack-objects", "--quiet", "--revs", path / ".git/objects/pack/pack"},
           Cat(tree, "\n^", base(), "^{tree}\n"))
      .status();
}

absl::Status WorkspaceMaker::Populate(const fs::path& path) {
  const Git git = Git::Own(store_, path, IndexFor(path));
  ABX_RETURN_IF_ERROR(git.Run({"checkout-index", "--all", "--index"}).status());
  const fs::path dot_git = path / ".git";
  ABX_RETURN_IF_ERROR(InitGitDirectory(dot_git, source_));
  ABX_RETURN_IF_ERROR(CopyIfPresent(IndexFor(path), dot_git / "index"));
  ABX_ASSIGN_OR_RETURN(const std::vector<std::string> packs,
                       ListDirectory(AT_FDCWD, scratch_ / "history"));
  for (const std::string& name : packs) {
    ABX_RETURN_IF_ERROR(
        CopyIfPresent(scratch_ / "history" / name, dot_git / "objects/pack" / name));
  }
  filled_.clear();
  unfilled_.clear();
  return FillSubmodules(git, {}, path);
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
  // The list is the box's word, so keep only plain files that lie in the workspace.
  std::string wanted;
  for (const std::string_view name : Fields(also, '\0')) {
    const fs::path file = path / name;
    const bool inside = IsWithin(file, path) && file == file.lexically_normal() &&
                        ResolveExisting(file.parent_path()) == file.parent_path();
    std::error_code ignored;
    if (inside && Exists(file) && !fs::is_directory(fs::symlink_status(file, ignored)))
      Append(wanted, name, '\0');
  }
  if (!wanted.empty())
    ABX_RETURN_IF_ERROR(git.Run({"update-index", "--add", "-z", "--stdin"}, wanted).status());
  return git.Line({"write-tree"});
}

std::vector<std::string> WorkspaceMaker::Caveats() const {
  std::vector<std::string> caveats;
  const std::string status = Git::InCheckout(source_.root)
                                 .Run({"status", "--porcelain", "--ignore-submodules=dirty"})
                                 .value_or("");
  std::vector<std::string_view> changes = Fields(status, '\n');
  std::erase_if(changes, [](std::string_view line) { return line.ends_with("agentbox.toml"); });
  if (!changes.empty()) {
    caveats.push_back(Cat("the agent gets the last commit, without your uncommitted changes (",
                          changes.size(), changes.size() == 1 ? " path)" : " paths)"));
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
