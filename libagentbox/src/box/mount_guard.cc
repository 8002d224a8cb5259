#include "box/mount_guard.h"

#include <sys/stat.h>

#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr std::array kSystemTrees = {"/root",      "/etc",       "/usr",     "/bin",     "/sbin",
                                     "/lib",       "/lib64",     "/boot",    "/sys",     "/proc",
                                     "/dev",       "/run",       "/var/lib", "/var/log", "/var/run",
                                     "/var/spool", "/var/cache", "/home",    "/Users"};
constexpr std::array kSharedDirectories = {"/",    "/var",   "/var/tmp", "/opt",
                                           "/mnt", "/media", "/srv",     "/tmp"};
constexpr std::array kCredentialNames = {".ssh",           ".aws",  ".azure",           ".gcloud",
                                         ".gnupg",         ".kube", ".git-credentials", ".netrc",
                                         ".password-store"};
// Projects have these too, so they count only as part of the path or with credentials inside.
constexpr std::array kSettingsNames = {".config", ".docker", ".cargo", ".gem"};
constexpr std::array kCredentialFiles = {
    ".docker/config.json",       ".config/gh/hosts.yml",    ".config/gcloud/credentials.db",
    ".cargo/credentials",        ".cargo/credentials.toml", ".gem/credentials",
    ".claude/.credentials.json", ".codex/auth.json",        ".gemini/oauth_creds.json"};

absl::Status Unsafe(const fs::path& path, std::string_view why) {
  return Refused("will not show ", path, " to a box: ", why);
}

bool NpmrcMayHoldToken(const fs::path& file) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return false;
  if (!S_ISREG(status.st_mode)) return true;
  const absl::StatusOr<std::string> bytes = ReadFile(file, size_t{1} << 20);
  if (!bytes.ok()) return true;
  const std::string text = Lower(DecodeText(*bytes));
  return std::ranges::any_of(Split(text, '\n'), [](std::string_view line) {
    const size_t equals = line.find('=');
    const std::string_view key = Trim(line.substr(0, equals));
    if (equals == std::string_view::npos || key.starts_with('#') || key.starts_with(';'))
      return false;
    // A reference such as ${NPM_TOKEN} is no token.
    return (key.ends_with("_authtoken") || key.ends_with("_auth") || key.ends_with("_password")) &&
           !Trim(line.substr(equals + 1)).starts_with("${");
  });
}

absl::Status CheckContents(const fs::path& path) {
  const auto holds = [&path](const fs::path& name) {
    return Unsafe(
        path, Cat("it holds credentials (", name, "); move them, or name a narrower directory"));
  };
  for (const char* name : kCredentialNames) {
    if (Exists(path / name)) return holds(name);
  }
  for (const fs::path file : kCredentialFiles) {
    if (Exists(path / file)) return holds(file);
    const bool is_its_directory =
        path.filename() == file.parent_path() && Exists(path / file.filename());
    if (is_its_directory || path.native().ends_with("/" + file.native()))
      return holds(file.filename());
  }
  return NpmrcMayHoldToken(path / ".npmrc") ? holds(".npmrc") : absl::OkStatus();
}

}  // namespace

MountGuard::MountGuard(const fs::path& home, const std::vector<fs::path>& private_paths)
    : home_(home.empty() ? home : ResolveExisting(home)) {
  for (const fs::path& path : private_paths) {
    if (!path.empty()) private_paths_.push_back(ResolveExisting(path));
  }
}

absl::Status MountGuard::CheckInstallTree(const fs::path& path) const {
  if (std::ranges::any_of(path.native(), [](char c) { return c >= 0 && c < ' '; })) {
    return Unsafe(path, "its name holds a control character");
  }
  if (home_.empty()) return Unsafe(path, "the home directory is unknown; set HOME");
  if (IsWithin(home_, path))
    return Unsafe(path, "it is or holds your home directory; name one inside it");
  if (Has(kSharedDirectories, path))
    return Unsafe(path, "other programs share it; name a directory inside it");
  for (const fs::path& hidden : private_paths_) {
    if (IsWithin(hidden, path) || IsWithin(path, hidden)) {
      return Unsafe(path,
                    Cat("it overlaps agentbox's own ", hidden, "; keep that outside the project"));
    }
  }
  for (const fs::path& part : path) {
    if (Has(kCredentialNames, part))
      return Unsafe(path, Cat(part, " is where credentials are kept"));
  }
  std::error_code ignored;
  if (!IsDirectory(path) && !fs::is_regular_file(path, ignored)) {
    return Unsafe(path, "it is a socket or a device, not a file or a directory");
  }
  return CheckContents(path);
}

absl::Status MountGuard::Check(const fs::path& path) const {
  ABX_TRY(CheckInstallTree(path));
  const bool own = home_ != "/" && IsWithin(path, home_);
  for (const char* tree : kSystemTrees) {
    if (!own && IsWithin(path, tree)) {
      return Unsafe(
          path,
          Cat(tree, " belongs to the system or to other users; copy what is needed elsewhere"));
    }
  }
  for (const fs::path& part : path) {
    if (Has(kSettingsNames, part)) return Unsafe(path, Cat(part, " is where credentials are kept"));
  }
  return absl::OkStatus();
}

std::vector<fs::path> SocketsBeneath(const fs::path& directory) {
  std::vector<fs::path> sockets;
  const std::string table = ReadFile("/proc/net/unix", size_t{64} << 20).value_or("");
  for (const std::string_view line : Fields(table, '\n')) {
    const size_t start = line.find(" /");
    if (start == std::string_view::npos) continue;
    const fs::path path = line.substr(start + 1);
    std::error_code error;
    if (!IsWithin(path, directory) || !fs::is_socket(fs::symlink_status(path, error))) continue;
    const fs::path real = ResolveExisting(path);
    const fs::path relative = real.lexically_relative(directory);
    if (IsWithin(real, directory) && !Has(sockets, relative)) sockets.push_back(relative);
  }
  return sockets;
}

}  // namespace agentbox
