#include "checks/setup_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <ranges>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/json.h"
#include "base/trees.h"
#include "box/layout.h"

namespace agentbox {
namespace {

constexpr absl::Duration kCacheLife = absl::Hours(24);
constexpr size_t kEntriesForRecipe = 3;

// The kinds of input, and then of output.
constexpr char kOwnName = 'n';
constexpr char kOwnListing = 'l';
constexpr char kHostName = 'N';
constexpr char kHostListing = 'L';
constexpr char kMade = '+';
constexpr char kRemoved = '-';

// Whether `path`, outside the workspace, can be something that the box is shown of the host. A
// grant may lie in /tmp, so only the host can tell.
bool MayBeTheHosts(const std::string& path) {
  constexpr std::array kNever = {"/proc/", "/dev/", "/run/agentbox/", "/run/agent-secrets/"};
  const auto holds = [&path](const char* place) { return (path + '/').starts_with(place); };
  return path != "/tmp" && path != kHomePath && std::ranges::none_of(kNever, holds) &&
         IsDirectory(Cat(FolderOf(path), '/'));
}

absl::Time ChangedAt(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? absl::TimeFromTimespec(status.st_mtim)
                                          : absl::InfinitePast();
}

// As if it had just been made: `make` must find it no older than its sources.
absl::Status CopyAsNew(const fs::path& from, const fs::path& to, const timespec& now) {
  ABX_TRY(CopyTree(from, to));
  const std::array times = {now, now};
  utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  if (!StampOfFile(to).directory) return absl::OkStatus();
  return WalkTree(to, [&](const fs::path& name, const struct stat& /*status*/) {
    utimensat(AT_FDCWD, (to / name).c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return true;
  });
}

}  // namespace

absl::StatusOr<SetupCache> SetupCache::Open(const fs::path& root, const fs::path& workspace,
                                            std::string_view recipe) {
  SetupCache cache(root, workspace);
  cache.recipe_ = Sha256Hex(recipe).substr(0, 32);
  ABX_LET(cache.before_, StampFiles(workspace));
  ABX_TRY(AwaitNextTick(cache.before_, workspace.parent_path()));
  return cache;
}

std::string SetupCache::Describe(const std::string& input) const {
  const std::string name = input.substr(1);
  struct stat status{};
  if (input[0] == kHostName || input[0] == kHostListing) {
    // A box sees the host's programs and granted files at their own paths.
    if (lstat(name.c_str(), &status) != 0) return "none";
    if (S_ISDIR(status.st_mode) && input[0] == kHostName) return "directory";
    return Cat(status.st_ino, ' ', absl::ToUnixNanos(absl::TimeFromTimespec(status.st_ctim)));
  }
  if (input[0] == kOwnListing) {
    const std::string start = name.empty() ? "" : name + '/';
    Sha256 names;
    for (auto each = before_.lower_bound(start);
         each != before_.end() && each->first.starts_with(start); ++each) {
      if (each->first.find('/', start.size()) != std::string::npos) continue;
      // A listing tells a link from a file.
      lstat((workspace_ / each->first).c_str(), &status);
      names.Update(Cat(each->first, '\0', status.st_mode & S_IFMT, '\0'));
    }
    return names.FinishHex();
  }
  const fs::path path = workspace_ / name;
  if (!before_.contains(name) || lstat(path.c_str(), &status) != 0) return "none";
  if (S_ISDIR(status.st_mode)) return "directory";
  std::error_code ignored;
  if (S_ISLNK(status.st_mode)) return Cat("link ", fs::read_symlink(path, ignored));
  if (!S_ISREG(status.st_mode)) return "other";
  return Cat(status.st_mode, ' ', HashOfFile(path).value_or(""));
}

void SetupCache::Note(const Lookup& lookup) {
  using enum Lookup::Kind;
  complete_ = complete_ && lookup.kind != kUnknown;
  std::string_view rest = lookup.path;
  if (!complete_) return;
  std::string input = Cat(lookup.kind == kListing ? kHostListing : kHostName, rest);
  if (Consume(rest, kWorkspacePath) && (rest.empty() || Consume(rest, "/"))) {
    const std::string name(rest);
    const auto old = before_.find(name);
    const bool was_directory = name.empty() || (old != before_.end() && old->second.directory);
    // Its files could then be read by other names.
    if (lookup.kind == kMove && was_directory) complete_ = false;
    // What lies beneath a name that the set-up made is its own doing.
    const std::string above(FolderOf(name));
    if (lookup.kind == kListing ? !was_directory
                                : name.empty() || !(above.empty() || before_.contains(above)))
      return;
    input = Cat(lookup.kind == kListing ? kOwnListing : kOwnName, name);
  } else if (inputs_.contains(input) || !MayBeTheHosts(lookup.path)) {
    return;
  }
  if (!inputs_.contains(input)) inputs_[input] = Describe(input);
}

std::vector<fs::path> SetupCache::Entries() const {
  std::vector<std::pair<absl::Time, fs::path>> found;
  for (const std::string& name : NamesIn(root_)) {
    if (name.starts_with(recipe_ + '-')) found.emplace_back(ChangedAt(root_ / name), root_ / name);
  }
  std::ranges::sort(found, std::greater());
  const auto paths = std::views::values(found);
  return {paths.begin(), paths.end()};
}

absl::StatusOr<bool> SetupCache::Restore(const fs::path& home) const {
  for (const fs::path& entry : Entries()) {
    // The lock keeps it from being evicted.
    const absl::StatusOr<UniqueFd> file = OpenFile(entry / "list", O_RDONLY);
    if (!file.ok() || flock(file->get(), LOCK_SH | LOCK_NB) != 0 ||
        ChangedAt(entry / "list") < absl::Now() - kCacheLife)
      continue;
    const Json list =
        Json::ParseOrNull(ReadAll(file->get(), size_t{256} << 20, "list").value_or(""));
    const auto holds = [this](const Json& input) {
      const Strings pair = input.strings();
      return pair.size() == 2 && Describe(pair[0]) == pair[1];
    };
    if (!list.is_object() || !std::ranges::all_of(list["inputs"].items(), holds)) continue;
    utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
    ABX_TRY(Unpack(entry, list["outputs"].strings(), home));
    return true;
  }
  return false;
}

absl::Status SetupCache::Unpack(const fs::path& entry, const Strings& outputs,
                                const fs::path& home) const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  for (const std::string& output : outputs) {
    const std::string name = output.substr(1);
    // Each directory above it is an input, so none is a link.
    ABX_TRY(RemoveTree(workspace_ / name));
    if (output[0] == kMade) ABX_TRY(CopyAsNew(entry / "files" / name, workspace_ / name, now));
  }
  return CopyAsNew(entry / "home", home, now);
}

absl::Status SetupCache::Save(const fs::path& home) const {
  if (!complete_) return absl::OkStatus();
  ABX_LET(const FileStamps after, StampFiles(workspace_));
  Strings outputs;
  for (const std::string& name : GoneSince(before_, after)) {
    if (after.contains(name)) return absl::OkStatus();
    outputs.push_back(kRemoved + name);
  }
  for (const std::string& name : AddedSince(before_, after)) outputs.push_back(kMade + name);
  for (const std::string& name : WrittenSince(before_, after)) {
    if (before_.contains(name)) outputs.push_back(kMade + name);
  }
  // A change that was not seen coming means that something else may have been missed too.
  for (const std::string& output : outputs) {
    if (!inputs_.contains(kOwnName + output.substr(1))) return absl::OkStatus();
  }

  ABX_TRY(MakePrivateDirectories(root_));
  ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(root_));
  ABX_TRY(CopyTree(home, staging.path() / "home"));
  for (const std::string& output : outputs) {
    const std::string name = output.substr(1);
    if (output[0] == kMade) ABX_TRY(CopyTree(workspace_ / name, staging.path() / "files" / name));
  }
  Json::Array inputs;
  for (const auto& [input, state] : inputs_) inputs.emplace_back(Json::Array{input, state});
  // The list goes last and is synced with all the rest, so that a crash leaves no half copy in use.
  ABX_LET(const UniqueFd disk, OpenFile(staging.path(), O_RDONLY));
  syncfs(disk.get());
  ABX_TRY(CreateFile(staging.path() / "list",
                     Json::Object({{"inputs", inputs}, {"outputs", outputs}}).Canonical(), 0600));
  ABX_LET(const std::string random, RandomHex(8));
  ABX_TRY(staging.Replace(root_ / Cat(recipe_, '-', random)));
  Evict();
  return absl::OkStatus();
}

void SetupCache::Evict() const {
  const std::vector<fs::path> entries = Entries();
  for (const fs::path& entry : entries | std::views::drop(kEntriesForRecipe)) {
    if (const absl::StatusOr<UniqueFd> lock = TryLockFile(entry / "list"); lock.ok() && *lock) {
      RemoveTree(entry / "list").IgnoreError();
      RemoveTree(entry).IgnoreError();
    }
  }
}

}  // namespace agentbox
