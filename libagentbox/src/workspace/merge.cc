#include <unistd.h>

#include "base/trees.h"
#include "workspace/apply.h"
#include "workspace/commits.h"
#include "workspace/users_files.h"

namespace agentbox {
namespace {

// Gives `file` the permissions and the group of `old`, apart from what the change does to them.
void InheritMode(const fs::path& file, const fs::path& old, const TreeChange& change) {
  struct stat status{};
  if (!change.after.is_file() || lstat(old.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return;
  mode_t mode = status.st_mode & 0777;
  if (change.before.mode != change.after.mode)
    mode = change.after.mode == "100755" ? mode | ((mode & 0444) >> 2) : mode & 0666;
  // Another group must not get what was meant for that one.
  if (chown(file.c_str(), static_cast<uid_t>(-1), status.st_gid) != 0) mode &= 0707;
  chmod(file.c_str(), mode);
}

bool IsWritten(const TreeChange& change) {
  return change.after.exists() && !change.after.is_submodule();
}

}  // namespace

absl::StatusOr<CheckoutMerge> CheckoutMerge::Plan(const Modules& modules, const std::string& base,
                                                  const std::string& theirs,
                                                  const std::string& label) {
  ABX_LET(const Strings before, modules.Split(base));
  ABX_LET(const Strings after, modules.Split(theirs));
  CheckoutMerge merge(modules);
  for (size_t index = 0; index < modules.size(); ++index) {
    if (before[index] != after[index])
      ABX_TRY(merge.Add(index, before[index], after[index], label));
  }
  return merge;
}

absl::Status CheckoutMerge::Add(size_t index, const std::string& base, const std::string& theirs,
                                const std::string& label) {
  const Git git = modules_->git(index);
  ABX_LET(const std::vector<TreeChange> patch, CompareTrees(git, base, theirs));
  Strings touched;
  for (const TreeChange& change : patch) touched.push_back(change.path);
  ABX_LET(const UsersFiles yours, ReadUsersFiles(*modules_, index, touched));

  ABX_LET(const MergedTree merged, MergeTrees(*modules_, modules_->Users(index), base,
                                              {yours.tree, "yours"}, {theirs, label}));
  for (const std::string& name : merged.conflicts)
    conflicts_.push_back((*modules_)[index].FromRoot(name));
  Part part{.module = index, .tree = merged.tree};
  ABX_LET(part.changes, CompareTrees(git, yours.tree, part.tree, /*find_renames=*/true));
  for (const TreeChange& change : part.changes) {
    for (const std::string& name : {change.path, change.from}) {
      if (std::ranges::binary_search(yours.sparse, name)) part.revealed.push_back(name);
    }
  }
  parts_.push_back(std::move(part));
  return absl::OkStatus();
}

Strings CheckoutMerge::changed() const {
  Strings names;
  for (const Part& part : parts_) {
    for (const TreeChange& change : part.changes)
      names.push_back((*modules_)[part.module].FromRoot(change.path));
  }
  return names;
}

absl::Status CheckoutMerge::WritePart(const Part& part, const fs::path& staging,
                                      FileSwap& swap) const {
  const Module& module = (*modules_)[part.module];
  const fs::path made = staging / Cat("new-", part.module);
  const Git git = modules_->Users(part.module)
                      .WithIndex(modules_->scratch() / "merged.index")
                      .WithSetting("core.sparseCheckout", "false");
  ABX_TRY(git.Do({"read-tree", part.tree}));
  const auto old_name = [](const TreeChange& change) {
    return change.from.empty() ? change.path : change.from;
  };
  const auto write = [&](const std::vector<TreeChange>& changes) -> absl::Status {
    std::string names;
    for (const TreeChange& change : changes) {
      if (IsWritten(change)) Append(names, change.path, '\0');
    }
    if (!names.empty())
      ABX_TRY(git.Do({"checkout-index", Cat("--prefix=", made, '/'), "-z", "--stdin"}, names));
    for (const TreeChange& change : changes) {
      if (!change.before.exists()) continue;
      InheritMode(made / change.path, module.source.root / old_name(change), change);
      ABX_TRY(swap.Remove(module.FromRoot(old_name(change))));
    }
    for (const TreeChange& change : changes) {
      if (IsWritten(change)) ABX_TRY(swap.Put(made / change.path, module.FromRoot(change.path)));
    }
    return absl::OkStatus();
  };
  // Git reads attributes from the disk first, so those that govern the rest must be there already.
  std::vector<TreeChange> rules;
  std::vector<TreeChange> rest;
  for (const TreeChange& change : part.changes) {
    const bool rule = fs::path(old_name(change)).filename() == ".gitattributes" &&
                      change.before.exists() && change.from.empty();
    (rule ? rules : rest).push_back(change);
  }
  ABX_TRY(write(rules));
  ABX_TRY(write(rest));
  for (const TreeChange& change : part.changes) {
    if (!change.after.exists() || !change.from.empty())
      swap.Tidy(module.FromRoot(old_name(change)));
  }
  // Git would otherwise not show that they have changed or gone.
  if (part.revealed.empty()) return absl::OkStatus();
  return Git::InCheckout(module.source.root)
      .Do({"update-index", "--no-skip-worktree", "-z", "--stdin"}, NulSeparated(part.revealed));
}

absl::Status CheckoutMerge::Write() const {
  const fs::path& root = (*modules_)[0].source.root;
  ABX_LET(const fs::path staging, NewScratchPath(root));
  ABX_TRY(MakePrivateDirectories(staging));
  FileSwap swap(root, staging / "old");
  absl::Status status;
  for (const Part& part : parts_) {
    if (status.ok()) status = WritePart(part, staging, swap);
  }
  // Git does not say why it could not write a file.
  if (std::error_code ignored; !status.ok() && fs::space(root, ignored).available < (1U << 20))
    status = SystemError(ENOSPC, Cat("apply the patch in ", root));
  if (!status.ok()) ABX_TRY(Explain(Cat(status.message()), swap.Undo()));
  RemoveTree(staging).IgnoreError();
  return Explain("nothing was changed", status);
}

}  // namespace agentbox
