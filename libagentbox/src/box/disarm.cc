#include "box/disarm.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/crypto.h"
#include "box/git_reach.h"
#include "box/workspace_scan.h"

namespace agentbox {
namespace {

constexpr std::string_view kGitWouldRunIt = "git would run it";

bool IsRealDirectory(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

}  // namespace

void HeldNames::Hold(const fs::path& path, bool made) {
  UniqueFd lock = OpenExactly(path, O_RDONLY);
  if (lock) flock(lock.get(), LOCK_SH | LOCK_NB);
  held_.push_back({path, std::move(lock), made});
}

void HeldNames::Make(const fs::path& path, bool directory) {
  fs::path here = workspace_;
  for (const fs::path& name : path.lexically_relative(workspace_)) {
    const UniqueFd parent = OpenExactly(here, O_PATH | O_DIRECTORY);
    here /= name;
    const int made = here != path || directory
                         ? mkdirat(parent.get(), name.c_str(), 0777)
                         : mknodat(parent.get(), name.c_str(), S_IFREG | 0666, 0);
    if (made != 0 && errno != EEXIST) return;
    if (made == 0) Hold(here, /*made=*/true);
  }
}

void HeldNames::Share(const fs::path& path) {
  if (std::ranges::find(held_, path, &Held::path) != held_.end()) return;
  std::error_code error;
  if (fs::is_empty(path, error) && !error) Hold(path, /*made=*/false);
}

void HeldNames::Release() {
  for (; !held_.empty(); held_.pop_back()) {
    const Held& held = held_.back();
    struct stat status{};
    if (!held.made || flock(held.lock.get(), LOCK_EX | LOCK_NB) != 0 ||
        fstat(held.lock.get(), &status) != 0 || status.st_nlink == 0) {
      continue;
    }
    const UniqueFd parent = OpenExactly(held.path.parent_path(), O_PATH | O_DIRECTORY);
    if (S_ISDIR(status.st_mode) || status.st_size == 0) {
      unlinkat(parent.get(), held.path.filename().c_str(),
               S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
    }
  }
}

bool Unlock(const fs::path& directory) {
  const UniqueFd fd = OpenExactly(directory, O_PATH | O_DIRECTORY);
  struct stat status{};
  return fd && fstat(fd.get(), &status) == 0 && (status.st_mode & S_IRWXU) != S_IRWXU &&
         chmod(Cat("/proc/thread-self/fd/", fd.get()).c_str(), status.st_mode | S_IRWXU) == 0;
}

absl::Status Disarmer::SetAside(const fs::path& path, std::string_view why) const {
  fs::path found = workspace_;
  for (const fs::path& name : path.lexically_relative(workspace_)) {
    found /= name;
    if (std::error_code ignored; fs::is_symlink(found, ignored)) break;
  }
  const UniqueFd parent = OpenExactly(found.parent_path(), O_PATH | O_DIRECTORY);
  if (!parent || found == workspace_ || !IsWithin(path, workspace_)) return absl::OkStatus();
  const std::string name = found.filename();
  std::string aside = name.substr(0, 200) + ".from-box";
  if (Exists(found.parent_path() / aside)) {
    ABX_LET(const std::string random, RandomHex(4));
    Append(aside, '-', random);
  }
  const auto move = [&] {
    return renameat(parent.get(), name.c_str(), parent.get(), aside.c_str());
  };
  if (move() != 0 && (errno != EACCES || !Unlock(found.parent_path()) || move() != 0)) {
    if (errno == ENOENT) return absl::OkStatus();
    return Errno("set aside ", found, " (", why, "; remove it before you use git there)");
  }
  notify_(Cat(found.lexically_relative(workspace_), " appeared while the box ran, and ", why,
              "; it is now ", aside, ", so read it before you rename it back"));
  return absl::OkStatus();
}

absl::Status Disarmer::DisarmConfig(const fs::path& file) const {
  if (!Exists(file)) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadExactly(file, kMaxGitConfigBytes);
  if (absl::IsNotFound(text.status())) return absl::OkStatus();
  GitConfig config = GitConfig::Parse(text.value_or(""));
  const fs::path directory = file.parent_path();
  const size_t dropped = std::erase_if(config.settings, [&](const GitSetting& setting) {
    if (setting.Pattern() != "core.worktree") return !IsInert(setting);
    // A submodule has this. Any other would have a checkout write wherever the box chose.
    const fs::path worktree = ResolveExisting(directory / setting.value);
    return !IsWithin(worktree, workspace_) ||
           GitRepository::OfWorktree(worktree / ".git").directory != directory;
  });
  if (text.ok() && config.whole && dropped == 0) return absl::OkStatus();
  ABX_TRY(SetAside(file, "it has settings that could make git run a program"));
  // Git works without one, so a failure here leaves nothing unsafe.
  if (const UniqueFd clean = OpenExactly(file, O_WRONLY | O_CREAT | O_EXCL))
    WriteAll(clean.get(), config.ToString(), "").IgnoreError();
  return absl::OkStatus();
}

absl::Status Disarmer::DisarmHooks(const fs::path& hooks) const {
  if (!Exists(hooks)) return absl::OkStatus();
  const UniqueFd directory = OpenExactly(hooks / ".", O_RDONLY | O_DIRECTORY);
  if (!directory) return SetAside(hooks, kGitWouldRunIt);
  absl::Status status;
  for (const std::string& name : ListDirectory(directory.get(), ".").value_or(Strings())) {
    if (IsHookName(name)) status.Update(SetAside(hooks / name, kGitWouldRunIt));
  }
  return status;
}

absl::Status Disarmer::DisarmDirectory(const fs::path& directory) const {
  absl::Status status = DisarmConfig(directory / "config");
  status.Update(DisarmConfig(directory / "config.worktree"));
  status.Update(DisarmHooks(directory / "hooks"));
  return status;
}

absl::Status Disarmer::DisarmRebase(const fs::path& directory) const {
  const fs::path todo = directory / "rebase-merge/git-rebase-todo";
  if (!Exists(todo)) return absl::OkStatus();
  const std::string text = ReadExactly(todo, kMaxGitConfigBytes).value_or("exec");
  for (const std::string_view line : Fields(text, '\n')) {
    if (Trim(line).starts_with('x') || Trim(line).starts_with("exec"))
      return SetAside(todo, kGitWouldRunIt);
  }
  return absl::OkStatus();
}

absl::Status Disarmer::DisarmWorktree(const fs::path& worktree) const {
  GitReach reach(workspace_);
  reach.AddRepository({.worktree = worktree});
  absl::Status status;
  for (const auto& [named, target] : reach.targets()) {
    if (target.kind != GitReach::Kind::kHooks || !IsWithin(named, worktree) || !target.exists)
      continue;
    status.Update(IsRealDirectory(named) ? DisarmHooks(named.lexically_normal())
                                         : SetAside(named.lexically_normal(), kGitWouldRunIt));
  }
  return status;
}

}  // namespace agentbox
