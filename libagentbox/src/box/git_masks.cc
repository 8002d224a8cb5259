#include "box/git_masks.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/git_index.h"
#include "box/workspace_scan.h"

namespace agentbox {
namespace {

constexpr size_t kMaxGitLogBytes = size_t{64} << 20;

// Changes a real index, under git's own lock. Nothing if that could not be done just now.
std::optional<std::set<std::string>> FlagInPlace(const fs::path& file, size_t hash_bytes,
                                                 const std::set<std::string>& names, bool assume) {
  std::string index = ReadExactly(file, kMaxGitIndexBytes).value_or("");
  // The lock would make a git that starts now fail, so it is taken only when there is work.
  if (AssumeUnchanged(index, hash_bytes, names, assume).empty()) return std::set<std::string>();
  const UniqueFd directory = OpenExactly(file.parent_path(), O_PATH | O_DIRECTORY);
  const UniqueFd lock(
      openat(directory.get(), "index.lock", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!lock) return std::nullopt;
  struct stat before{};
  index = ReadExactly(file, kMaxGitIndexBytes).value_or("");
  std::set<std::string> changed = AssumeUnchanged(index, hash_bytes, names, assume);
  SealIndex(index, hash_bytes);
  if (!changed.empty() && fstatat(directory.get(), "index", &before, AT_SYMLINK_NOFOLLOW) == 0 &&
      WriteAll(lock.get(), index, "").ok()) {
    // Git tells from the index's own time which entries it cannot trust.
    const std::array times = {before.st_atim, before.st_mtim};
    if (futimens(lock.get(), times.data()) == 0 && fsync(lock.get()) == 0 &&
        renameat(directory.get(), "index.lock", directory.get(), "index") == 0) {
      return changed;
    }
  }
  unlinkat(directory.get(), "index.lock", 0);
  return std::nullopt;
}

}  // namespace

bool GitMasks::HasChanged(const fs::path& file, std::string_view also) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const std::string now = Cat(status.st_ino, ' ', status.st_size, ' ', status.st_ctim.tv_sec, ' ',
                              status.st_ctim.tv_nsec, ' ', also);
  return std::exchange(seen_[file], now) != now;
}

void GitMasks::MaskFile(const fs::path& file, bool is_log, bool writable) {
  if (!HasChanged(file)) return;
  const absl::StatusOr<std::string> text =
      ReadExactly(file, is_log ? kMaxGitLogBytes : kMaxGitConfigBytes);
  std::string clean = (is_log ? WithoutUrlCredentials : WithoutGitCredentials)(text.value_or(""));
  if (text.ok() && clean == *text && !masked_.contains(file)) return;
  masked_.insert(file);
  masks_.push_back({file, std::move(clean), writable});
}

void GitMasks::MaskDirectory(const fs::path& directory, bool writable) {
  for (const char* name : {"config", "config.worktree"}) MaskConfig(directory / name);
  MaskFile(directory / "FETCH_HEAD", /*is_log=*/true, writable);
  std::vector<fs::path> pending = {directory / "logs", directory / "remotes",
                                   directory / "branches", directory / "lfs/logs"};
  while (!pending.empty()) {
    const fs::path path = std::move(pending.back());
    pending.pop_back();
    const UniqueFd logs = OpenExactly(path, O_RDONLY | O_DIRECTORY);
    if (!logs) continue;
    ForEachEntry(logs.get(), [&](const char* name, unsigned char type) {
      if (type == DT_DIR) pending.push_back(path / name);
      if (type == DT_REG) MaskFile(path / name, /*is_log=*/true, writable);
    });
  }
}

void GitMasks::MaskIndex(const GitRepository& repository, const std::set<fs::path>& hidden,
                         bool writable) {
  std::set<std::string> names;
  for (const fs::path& file : hidden) {
    if (IsWithin(file, repository.worktree))
      names.insert(file.lexically_relative(repository.worktree));
  }
  if (names.empty()) return;
  const std::string wanted = Join(names, "\n");
  for (const std::string& name : NamesIn(repository.directory)) {
    const fs::path file = repository.directory / name;
    // A split index keeps most entries in a second file, whose checksum is its name.
    const bool shared = !writable && name.starts_with("sharedindex.");
    if ((name != "index" && !shared) || !HasChanged(file, wanted)) continue;
    const size_t hash_bytes = repository.HashBytes();
    if (writable) {
      auto changed = FlagInPlace(file, hash_bytes, names, /*assume=*/true);
      if (!changed) seen_.erase(file);
      flagged_[file].hash_bytes = hash_bytes;
      if (changed) flagged_[file].names.merge(*changed);
      continue;
    }
    std::string index = ReadExactly(file, kMaxGitIndexBytes).value_or("");
    if (AssumeUnchanged(index, hash_bytes, names, /*assume=*/true).empty()) continue;
    if (!shared) SealIndex(index, hash_bytes);
    masks_.push_back({.file = file, .contents = std::move(index)});
  }
}

void GitMasks::RestoreIndexes() {
  for (const auto& [file, flagged] : std::exchange(flagged_, {})) {
    if (!flagged.names.empty())
      FlagInPlace(file, flagged.hash_bytes, flagged.names, /*assume=*/false);
  }
}

bool IsCheckedOut(const GitRepository& repository, const fs::path& file) {
  struct stat status{};
  if (!IsWithin(file, repository.worktree) || lstat(file.c_str(), &status) != 0) return false;
  const std::string name = file.lexically_relative(repository.worktree);
  const std::string index =
      ReadExactly(repository.directory / "index", kMaxGitIndexBytes).value_or("");
  bool found = false;
  ForEachIndexEntry(index, repository.HashBytes(), [&](const GitIndexEntry& entry) {
    found |= entry.name == name && entry.inode == static_cast<uint32_t>(status.st_ino) &&
             entry.changed_seconds == static_cast<uint32_t>(status.st_ctim.tv_sec) &&
             entry.changed_nanoseconds == static_cast<uint32_t>(status.st_ctim.tv_nsec);
  });
  return found;
}

}  // namespace agentbox
