#include "run/setup_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/json.h"
#include "base/trees.h"

namespace agentbox {
namespace {

bool IsLockfile(const std::string& name) {
  constexpr std::array kNames = {"package.json",
                                 "package-lock.json",
                                 "npm-shrinkwrap.json",
                                 "pnpm-lock.yaml",
                                 "go.mod",
                                 "go.sum",
                                 "go.work",
                                 "pnpm-workspace.yaml",
                                 "pyproject.toml",
                                 "setup.py",
                                 "setup.cfg",
                                 "Cargo.toml",
                                 "Gemfile",
                                 "composer.json",
                                 "Pipfile"};
  return Has(kNames, name) || name.ends_with(".lock") ||
         ((name.starts_with("requirements") || name.starts_with("constraints")) &&
          name.ends_with(".txt"));
}

bool SteersInstallers(const fs::path& path) {
  constexpr std::array kNames = {
      ".npmrc",  ".nvmrc",  ".yarnrc",      ".yarnrc.yml",   ".python-version",
      "uv.toml", "patches", "requirements", ".pnpmfile.cjs", "rust-toolchain.toml"};
  return std::ranges::any_of(path, [&](const fs::path& part) { return Has(kNames, part); });
}

bool HoldsDependencies(const fs::path& path) {
  constexpr std::array kNames = {"node_modules", ".venv",  "venv",     "__pycache__",
                                 ".yarn",        "vendor", ".pnp.cjs", ".pnp.loader.mjs"};
  return path.native().ends_with(".egg-info") ||
         std::ranges::any_of(path, [&](const fs::path& part) { return Has(kNames, part); });
}

// Installers note where a package came from. One that was copied from the workspace goes stale.
bool HoldsCopyOfSource(const fs::path& tree) {
  bool found = false;
  const absl::Status walked = WalkTree(tree, [&](const fs::path& name, const struct stat& status) {
    if (S_ISREG(status.st_mode) && name.filename() == "direct_url.json") {
      const Json origin = Json::Parse(ReadFile(tree / name, 65536).value_or("")).value_or(Json());
      found = found || (origin["url"].str().starts_with("file:") &&
                        !origin["dir_info"]["editable"].is_true());
    }
    found = found || name == ".cargo/bin" || name == "go/bin" ||
            Contains(name.filename().native(), "@file+");
    return !found;
  });
  return found || !walked.ok();
}

std::pair<int64_t, int64_t> StampOf(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return {};
  return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace

absl::StatusOr<SetupCache> SetupCache::Open(const fs::path& root, const fs::path& workspace,
                                            std::string_view recipe) {
  SetupCache cache(workspace);
  Sha256 key;
  key.Update(recipe);
  bool locked = false;
  const auto visit = [&](const fs::path& name, const struct stat& status) -> absl::StatusOr<bool> {
    if (name == ".git") return false;
    cache.before_[name] = StampOf(status);
    const bool lockfile = IsLockfile(name.filename());
    // A script that a command names counts too.
    if (S_ISDIR(status.st_mode) ||
        !(lockfile || SteersInstallers(name) || Contains(recipe, name.filename().native())))
      return true;
    locked = locked || lockfile;
    std::error_code ignored;
    key.Update(Cat(name, '\0', status.st_size, '\0', fs::read_symlink(workspace / name, ignored)));
    if (!S_ISREG(status.st_mode)) return true;
    ABX_RETURN_IF_ERROR(StreamFile(workspace / name, [&key](std::string_view piece) {
      key.Update(piece);
      return absl::OkStatus();
    }));
    return true;
  };
  ABX_RETURN_IF_ERROR(WalkTree(workspace, visit));
  if (locked) cache.entry_ = root / ToHex(AsBytes(key.Finish()));
  return cache;
}

absl::StatusOr<bool> SetupCache::Restore(const fs::path& home) {
  if (entry_.empty()) return false;
  const absl::StatusOr<std::string> list = ReadFile(entry_ / "list", size_t{16} << 20);
  if (!list.ok()) return false;
  const std::vector<std::string_view> names = Fields(*list, '\0');
  // A patch may have put a file or a link in the way.
  if (!std::ranges::all_of(names,
                           [this](std::string_view name) { return IsVacant(workspace_, name); }))
    return false;
  added_.assign(names.begin(), names.end());
  utimensat(AT_FDCWD, entry_.c_str(), nullptr, 0);
  for (const std::string& name : added_)
    ABX_RETURN_IF_ERROR(CopyTree(entry_ / "files" / name, workspace_ / name));
  ABX_RETURN_IF_ERROR(CopyTree(entry_ / "home", home));
  return true;
}

absl::Status SetupCache::Survey() {
  auto missing = before_;
  ABX_RETURN_IF_ERROR(WalkTree(workspace_, [&](const fs::path& name, const struct stat& status) {
    if (name == ".git") return false;
    const auto before = missing.extract(name);
    if (!before) added_.push_back(name);
    if (before && before.mapped() != StampOf(status)) changed_ = name;
    return !before.empty();
  }));
  if (!missing.empty()) changed_ = missing.begin()->first;
  return absl::OkStatus();
}

absl::Status SetupCache::Save(const fs::path& home) const {
  const auto reusable = [this](const std::string& name) {
    std::error_code ignored;
    const fs::path path = workspace_ / name;
    return HoldsDependencies(name) &&
           !(fs::is_directory(fs::symlink_status(path, ignored)) && HoldsCopyOfSource(path));
  };
  if (entry_.empty() || !changed_.empty() || !std::ranges::all_of(added_, reusable) ||
      HoldsCopyOfSource(home))
    return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(const fs::path staging, NewScratchPath(entry_.parent_path()));
  absl::Status status = CopyTree(home, staging / "home");
  for (const std::string& name : added_) {
    if (status.ok()) status = CopyTree(workspace_ / name, staging / "files" / name);
  }
  // The list goes last and is synced with all the rest, so that a crash leaves no half copy in use.
  if (const absl::StatusOr<UniqueFd> disk = OpenFile(staging, O_RDONLY); status.ok() && disk.ok())
    syncfs(disk->get());
  if (status.ok()) status = CreateFile(staging / "list", Join(added_, {"\0", 1}), 0600);
  // Of two runs that made the same, the first stands.
  if (!status.ok() || rename(staging.c_str(), entry_.c_str()) != 0)
    RemoveTree(staging).IgnoreError();
  return status;
}

}  // namespace agentbox
