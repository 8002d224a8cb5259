#include "checks/setup_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <ranges>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/trees.h"
#include "box/cache_places.h"
#include "box/layout.h"

namespace agentbox {
namespace {

constexpr absl::Duration kCacheLife = absl::Hours(24);
// Downloads are handed on from one entry to the next, and would otherwise only grow.
constexpr absl::Duration kDownloadsLife = absl::Hours(14 * 24);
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

// Maven keeps what a project installs among its downloads, and marks it so.
absl::Status RemoveInstalled(const fs::path& repository) {
  std::vector<fs::path> installed;
  ABX_TRY(WalkTree(repository, [&](const fs::path& name, const struct stat& /*status*/) {
    if (name.filename() == "maven-metadata-local.xml") installed.push_back(name.parent_path());
    return true;
  }));
  for (const fs::path& name : installed) ABX_TRY(RemoveTree(repository / name));
  return absl::OkStatus();
}

absl::Status CopyDownloads(const fs::path& home, const fs::path& to) {
  ABX_LET(const fs::path real, RealPath(home));
  for (const CachePlace& place : kCachePlaces) {
    const fs::path from = real / place.path;
    if (!place.downloads || !IsDirectory(from) || ResolveExisting(from) != from) continue;
    ABX_TRY(MakePrivateDirectories((to / place.path).parent_path()));
    ABX_TRY(CopyTree(from, to / place.path));
    if (place.path == ".m2/repository") ABX_TRY(RemoveInstalled(to / place.path));
  }
  return absl::OkStatus();
}

// The lock keeps the entry from being evicted. Not valid if it is on its way out.
UniqueFd HoldEntry(const fs::path& entry) {
  absl::StatusOr<UniqueFd> file = OpenFile(entry / "list", O_RDONLY);
  return file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) == 0 ? *std::move(file) : UniqueFd();
}

Json OriginOf(const fs::path& entry) {
  return Json::ParseOrNull(ReadFile(entry / "origin", 4096).value_or(""));
}

}  // namespace

absl::StatusOr<SetupCache> SetupCache::Open(const fs::path& root, const fs::path& workspace,
                                            std::string_view recipe, Base base) {
  SetupCache cache(root, workspace, std::move(base));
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
    const UniqueFd file = HoldEntry(entry);
    if (!file || ChangedAt(entry / "list") < absl::Now() - kCacheLife) continue;
    // What it made also depends on the downloads that it was lent.
    if (const Json lender = OriginOf(entry)["lender"]; !lender.is_null() && !Trusts(lender))
      continue;
    const Json list =
        Json::ParseOrNull(ReadAll(file.get(), size_t{256} << 20, "list").value_or(""));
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

bool SetupCache::Trusts(const Json& origin) const {
  const std::string commit = origin["commit"].bytes();
  if (commit.empty()) return origin["tree"].str() == base_.tree;
  return commit == base_.commit || base_.descends_from(commit);
}

absl::Status SetupCache::LendDownloads(const fs::path& home) {
  for (const fs::path& entry : Entries()) {
    const UniqueFd held = HoldEntry(entry);
    const Json origin = OriginOf(entry);
    const absl::Time since =
        absl::FromUnixSeconds(static_cast<int64_t>(origin["since"].count().value_or(0)));
    if (!held || since < absl::Now() - kDownloadsLife || !Trusts(origin)) continue;
    if (!origin["lender"].is_null() && !Trusts(origin["lender"])) continue;
    lender_ = origin.Without("lender");
    return CopyDownloads(entry / "home", home);
  }
  return absl::OkStatus();
}

absl::Status SetupCache::Unpack(const fs::path& entry, const Strings& outputs,
                                const fs::path& home) const {
  // Only the filesystem's own clock is sure to lie between its earlier and its later stamps.
  ABX_LET(const struct stat probe, TouchProbeIn(workspace_.parent_path()));
  const timespec now = probe.st_mtim;
  for (const std::string& output : outputs) {
    const std::string name = output.substr(1);
    // Each directory above it is an input, so none is a link.
    ABX_TRY(RemoveTree(workspace_ / name));
    if (output[0] == kMade) ABX_TRY(CopyAsNew(entry / "files" / name, workspace_ / name, now));
  }
  return CopyAsNew(entry / "home", home, now);
}

absl::StatusOr<std::optional<Strings>> SetupCache::Outputs() const {
  if (!complete_) return std::nullopt;
  ABX_LET(const FileStamps after, StampFiles(workspace_));
  Strings outputs;
  for (const std::string& name : GoneSince(before_, after)) {
    if (after.contains(name)) return std::nullopt;
    outputs.push_back(kRemoved + name);
  }
  for (const std::string& name : AddedSince(before_, after)) outputs.push_back(kMade + name);
  for (const std::string& name : WrittenSince(before_, after)) {
    if (before_.contains(name)) outputs.push_back(kMade + name);
  }
  // A change that was not seen coming means that something else may have been missed too.
  for (const std::string& output : outputs) {
    if (!inputs_.contains(kOwnName + output.substr(1))) return std::nullopt;
  }
  return outputs;
}

absl::Status SetupCache::Save(const fs::path& home) const {
  ABX_LET(const std::optional<Strings> outputs, Outputs());
  ABX_TRY(MakePrivateDirectories(root_));
  ABX_LET(const ScratchDirectory staging, ScratchDirectory::In(root_));
  // Without its outputs, an entry is good for its downloads alone.
  ABX_TRY((outputs ? CopyTree : CopyDownloads)(home, staging.path() / "home"));
  if (!Exists(staging.path() / "home")) return absl::OkStatus();
  for (const std::string& output : outputs.value_or(Strings())) {
    const std::string name = output.substr(1);
    if (output[0] == kMade) ABX_TRY(CopyTree(workspace_ / name, staging.path() / "files" / name));
  }
  const Json origin = Json::Object(
      {{"commit", base_.commit},
       {"tree", base_.tree},
       {"since", lender_.is_null() ? Json(absl::ToUnixSeconds(absl::Now())) : lender_["since"]},
       {"lender", lender_}});
  ABX_TRY(WriteScratchFile(staging.path() / "origin", origin.Canonical()));
  Json::Array inputs;
  for (const auto& [input, state] : inputs_) inputs.emplace_back(Json::Array{input, state});
  const Json list = outputs ? Json::Object({{"inputs", inputs}, {"outputs", *outputs}}) : Json();
  // The list goes last and is synced with all the rest, so that a crash leaves no half copy in use.
  ABX_LET(const UniqueFd disk, OpenFile(staging.path(), O_RDONLY));
  syncfs(disk.get());
  ABX_TRY(CreateFile(staging.path() / "list", list.Canonical(), 0600));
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
