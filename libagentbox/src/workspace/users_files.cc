#include "workspace/users_files.h"

#include <set>

#include "base/trees.h"

namespace agentbox {
namespace {

// The user's git, on a copy of the index.
absl::StatusOr<Git> WithIndexCopied(const Modules& modules, size_t index) {
  const Git users = modules.Users(index);
  ABX_LET(const fs::path theirs,
          users.Line({"rev-parse", "--path-format=absolute", "--git-path", "index"}));
  ABX_LET(const fs::path ours, NewScratchPath(modules.scratch()));
  // With its time, from which git tells which files it has to read.
  if (Exists(theirs)) ABX_TRY(CopyTree(theirs, ours));
  return users.WithIndex(ours);
}

// Brings the index up to date with the tracked files, and with `also`.
absl::StatusOr<std::string> StageFiles(const Git& git, const fs::path& root, const Strings& also) {
  ABX_LET(const Strings changed,
          git.Names({"diff-files", "--name-only", "-z", "--ignore-submodules=all"}));
  TreeEntries gone;
  std::set<std::string> there;
  for (const std::string& name : changed) {
    if (IsFileBeneath(root, name)) {
      there.insert(name);
    } else {
      gone[name] = {};
    }
  }
  for (const std::string& name : also) {
    if (IsFileBeneath(root, name)) there.insert(name);
  }
  ABX_TRY(EditIndex(git, gone));
  if (!there.empty())
    ABX_TRY(git.Do({"update-index", "--add", "--replace", "-z", "--stdin"}, NulSeparated(there)));
  return WriteTree(git);
}

}  // namespace

bool IsFileBeneath(const fs::path& root, const fs::path& name) {
  std::error_code ignored;
  const fs::path path = root / name;
  return Exists(path) && !fs::is_directory(fs::symlink_status(path, ignored)) &&
         ResolveExisting(path.parent_path()) == path.parent_path();
}

absl::StatusOr<std::string> UncommittedTree(const Modules& modules) {
  Strings trees;
  for (size_t index = 0; index < modules.size(); ++index) {
    ABX_LET(const Git git, WithIndexCopied(modules, index));
    ABX_LET(const Strings untracked,
            git.Names({"ls-files", "-z", "--others", "--exclude-standard"}));
    ABX_LET(trees.emplace_back(), StageFiles(git, modules[index].source.root, untracked));
  }
  return modules.Flatten(trees);
}

absl::StatusOr<UsersFiles> ReadUsersFiles(const Modules& modules, size_t index,
                                          const Strings& also) {
  const fs::path& root = modules[index].source.root;
  ABX_LET(const Git git, WithIndexCopied(modules, index));
  ABX_LET(const Strings tagged, git.Names({"ls-files", "-z", "-v"}));
  UsersFiles files;
  Strings hidden;
  for (const std::string& line : tagged) {
    if (line[0] != 'S' && !IsLower(line[0])) continue;
    (IsFileBeneath(root, line.substr(2)) ? hidden : files.sparse).push_back(line.substr(2));
  }
  for (const char* option : {"--no-assume-unchanged", "--no-skip-worktree"}) {
    if (!hidden.empty())
      ABX_TRY(git.Do({"update-index", option, "-z", "--stdin"}, NulSeparated(hidden)));
  }
  ABX_LET(files.tree, StageFiles(git, root, also));
  return files;
}

}  // namespace agentbox
