// Bringing a run's patch into the user's repository.

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "agentbox/text.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/trees.h"
#include "base/unicode.h"
#include "journal/checkpoint.h"
#include "run/records.h"
#include "run/run_directory.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

absl::Status CheckSpace(const fs::path& root, const fs::path& file, const PatchSummary& summary) {
  struct statvfs disk{};
  if (statvfs(root.c_str(), &disk) != 0 || disk.f_blocks == 0) return absl::OkStatus();
  uint64_t needed = summary.bytes + ((summary.file_count + 16) * 2 * disk.f_frsize);
  // Binary files are compressed in the patch, which gives their real size on a line of its own.
  std::string line;
  ABX_RETURN_IF_ERROR(StreamFile(file, [&](std::string_view piece) {
    for (const char c : piece) {
      if (c != '\n' && line.size() < 32) line += c;
      if (c != '\n') continue;
      if (line.starts_with("literal ")) needed += ParseUint(line.substr(8)).value_or(0);
      line.clear();
    }
    return absl::OkStatus();
  }));
  return disk.f_bavail * disk.f_frsize >= needed
             ? absl::OkStatus()
             : SystemError(ENOSPC, Cat("apply the patch in ", root));
}

// Every path that the patch reads or writes. Backwards, a rename gives its other name.
absl::StatusOr<std::set<std::string>> PathsIn(const Git& git, const fs::path& file) {
  std::set<std::string> paths;
  for (const char* way : {"--no-reverse", "--reverse"}) {
    ABX_ASSIGN_OR_RETURN(const std::string listed,
                         git.Run({"apply", "--numstat", "-z", way, file}));
    for (const std::string_view entry : Fields(listed, '\0'))
      paths.emplace(entry.substr(entry.find('\t', entry.find('\t') + 1) + 1));
  }
  return paths;
}

bool IsFileBeneath(const fs::path& root, const fs::path& name) {
  std::error_code ignored;
  const fs::path path = root / name;
  return Exists(path) && !fs::is_directory(fs::symlink_status(path, ignored)) &&
         ResolveExisting(path.parent_path()) == path.parent_path();
}

// Git does not know of empty directories, and fails on one where a file is to go.
std::vector<fs::path> RemoveEmptyDirectories(const fs::path& root,
                                             const std::set<std::string>& paths) {
  std::vector<fs::path> found;
  for (const std::string& name : paths) {
    const fs::path top = root / name;
    if (!IsDirectory(top) || ResolveExisting(top) != top) continue;
    WalkTree(top, [&](const fs::path& below, const struct stat& status) {
      if (S_ISDIR(status.st_mode)) found.push_back(top / below);
      return true;
    }).IgnoreError();
  }
  std::ranges::reverse(found);
  std::erase_if(found, [](const fs::path& path) { return rmdir(path.c_str()) != 0; });
  return found;
}

absl::Status PutBack(const fs::path& root, const std::set<std::string>& paths,
                     const fs::path& undo) {
  absl::Status status;
  for (const fs::path name : paths) {
    if (Exists(undo / name) && !IsDirectory(undo / name)) continue;
    if (IsFileBeneath(root, name)) unlink((root / name).c_str());
    for (fs::path above = name.parent_path(); !above.empty(); above = above.parent_path())
      rmdir((root / above).c_str());
  }
  for (const std::string& name : paths) {
    if (!IsFileBeneath(undo, name)) continue;
    // One that cannot be removed was not replaced either.
    const bool gone = !IsFileBeneath(root, name) || unlink((root / name).c_str()) == 0;
    if (gone) status.Update(CopyTree(undo / name, root / name));
  }
  return status;
}

// `git apply` checks everything before it writes, but cannot undo its writes if one fails.
absl::Status ApplyOrUndo(const Git& git, const fs::path& root, const fs::path& file,
                         const fs::path& undo) {
  ABX_ASSIGN_OR_RETURN(const std::set<std::string> paths, PathsIn(git, file));
  for (const std::string& name : paths) {
    if (!IsFileBeneath(root, name)) continue;
    ABX_RETURN_IF_ERROR(CopyTree(root / name, undo / name));
    // Git only warns of a file that it cannot delete.
    if (const fs::path above = (root / name).parent_path(); access(above.c_str(), W_OK) != 0)
      return Errno("write in ", above);
  }
  const std::vector<fs::path> emptied = RemoveEmptyDirectories(root, paths);
  const absl::Status applied = git.Run({"apply", "--whitespace=nowarn", file}).status();
  if (applied.ok()) return applied;
  const absl::Status undone = PutBack(root, paths, undo);
  std::error_code ignored;
  for (const fs::path& path : emptied) fs::create_directories(path, ignored);
  if (undone.ok()) return Explain("nothing was changed", applied);
  return Damaged(applied.message(), "; your files as they were are in ", undo);
}

absl::Status ApplyPatch(const fs::path& root, const fs::path& file, const PatchSummary& summary) {
  if (summary.bytes == 0) return absl::OkStatus();
  const Git git = Git::InCheckout(root);
  const absl::Status fits = git.Run({"apply", "--whitespace=nowarn", "--check", file}).status();
  if (!fits.ok() && git.Run({"apply", "--whitespace=nowarn", "--check", "--reverse", file}).ok()) {
    return absl::AbortedError("the patch is already applied, so nothing was changed");
  }
  if (!fits.ok()) {
    return absl::AbortedError(
        Cat("the patch no longer applies, so nothing was changed (",
            ReplaceAll(ReplaceAll(Cat(fits.message()), "git apply failed: ", ""), "error: ", ""),
            "); to merge it, commit your work and run: abx diff RUN | git -C ",
            QuoteForShell(root.native()), " apply --3way"));
  }
  ABX_RETURN_IF_ERROR(CheckSpace(root, file, summary));
  ABX_ASSIGN_OR_RETURN(const fs::path undo, NewScratchPath(file.parent_path()));
  absl::Status status = ApplyOrUndo(git, root, file, undo);
  if (!absl::IsDataLoss(status)) RemoveTree(undo).IgnoreError();
  return status;
}

absl::Status CheckBase(const fs::path& root, const RunResult& result) {
  if (Exists(root / ".git") &&
      Git::InCheckout(root).Run({"cat-file", "-e", result.base_commit}).ok())
    return absl::OkStatus();
  return Unready("run ", result.id, " started from a commit that is not here; apply it in ",
                 result.project);
}

// Through an index of its own, so that the user's stays as it is.
absl::StatusOr<std::string> CommitPatch(const fs::path& root, const std::string& parent,
                                        const fs::path& file, const PatchSummary& summary,
                                        std::string_view message) {
  ABX_ASSIGN_OR_RETURN(const fs::path index, NewScratchPath(file.parent_path()));
  const Git git = Git::InCheckout(root).WithIndex(index);
  const absl::StatusOr<std::string> tree = ApplyToIndex(git, parent, file);
  unlink(index.c_str());
  ABX_RETURN_IF_ERROR(tree.status());
  if (*tree != summary.tree) return Damaged("the patch does not give the tree that was recorded");
  ABX_ASSIGN_OR_RETURN(const std::string commit,
                       git.Run({"commit-tree", "-p", parent, *tree}, message));
  return Cat(Trim(commit));
}

std::string MessageFor(const RunResult& result, const Checkpoint& checkpoint) {
  const std::string task = EscapeForTerminal(Trim(result.task));
  const std::string first(Trim(TruncateUtf8(task.substr(0, task.find('\n')), 72)));
  return Cat(first.empty() ? "Apply run " + result.id : first, first == task ? "" : "\n\n" + task,
             "\n\nAgentbox-Run: ", result.id,
             "\nAgentbox-Receipt: sha256:", ToHex(AsBytes(checkpoint.root)),
             "\nAgentbox-Signer: ", checkpoint.signer.did(), '\n');
}

}  // namespace

absl::Status Runs::Apply(std::string_view run, bool allow_secrets) const {
  ABX_ASSIGN_OR_RETURN(const RunResult result, Get(run));
  ABX_ASSIGN_OR_RETURN(const fs::path file, PatchToShare(*context_, result, allow_secrets));
  ABX_RETURN_IF_ERROR(CheckBase(context_->project.root, result));
  return ApplyPatch(context_->project.root, file, result.patch.value_or(PatchSummary{}));
}

absl::StatusOr<std::string> Runs::Commit(std::string_view run, const std::string& branch,
                                         bool allow_secrets) const {
  ABX_ASSIGN_OR_RETURN(const RunResult result, Get(run));
  ABX_ASSIGN_OR_RETURN(const fs::path file, PatchToShare(*context_, result, allow_secrets));
  const fs::path& root = context_->project.root;
  ABX_RETURN_IF_ERROR(CheckBase(root, result));
  const Git git = Git::InCheckout(root);
  const std::string ref = "refs/heads/" + branch;
  if (branch.starts_with('-') || branch == "HEAD" || !git.Run({"check-ref-format", ref}).ok())
    return Invalid("'", branch, "' cannot be the name of a branch");
  if (git.Run({"show-ref", "--verify", "--quiet", ref}).ok())
    return absl::AlreadyExistsError(Cat("there is a branch ", branch, " already; name another"));
  std::string parent = result.base_commit;
  if (const std::optional<PatchSummary>& snapshot = result.snapshot) {
    const fs::path changes = RunDirectory::SnapshotIn(file.parent_path());
    ABX_RETURN_IF_ERROR(CheckPatch(changes, *snapshot));
    ABX_ASSIGN_OR_RETURN(parent, CommitPatch(root, parent, changes, *snapshot,
                                             "Uncommitted changes before run " + result.id));
  }
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context_->journal.Stream(result.id));
  ABX_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
  ABX_ASSIGN_OR_RETURN(std::string commit,
                       CommitPatch(root, parent, file, result.patch.value_or(PatchSummary()),
                                   MessageFor(result, checkpoint)));
  ABX_RETURN_IF_ERROR(git.Run({"update-ref", ref, commit, ""}).status());
  return commit;
}

}  // namespace agentbox
