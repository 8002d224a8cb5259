// A checkout that is mounted in place holds things that the host later runs or must keep to itself.

#include <algorithm>

#include "base/error.h"
#include "box/layout_builder.h"
#include "box/mount_guard.h"
#include "box/workspace_scan.h"

namespace agentbox {
namespace {

// The repository that a linked worktree's .git file leads to, if that repository points back.
fs::path CommonGitDirectory(const fs::path& git_file) {
  const auto read_path = [](const fs::path& file, std::string_view prefix) {
    const std::string contents = ReadFile(file, 8192).value_or("");
    std::string_view text = Trim(contents);
    return !text.empty() && Consume(text, prefix) ? ResolveExisting(file.parent_path() / text)
                                                  : fs::path();
  };
  const fs::path own = read_path(git_file, "gitdir: ");
  if (own.empty() || read_path(own / "gitdir", "") != git_file) return {};
  const fs::path common = read_path(own / "commondir", "");
  const bool outside = !IsWithin(own, git_file.parent_path()) && !IsWithin(own, kWorkspacePath);
  return outside && common == own.parent_path().parent_path() ? common : fs::path();
}

absl::Status ProtectGit(LayoutBuilder& builder, const fs::path& workspace, bool writable) {
  const fs::path git = workspace / ".git";
  std::error_code ignored;
  if (!Exists(git)) return absl::OkStatus();
  if (!writable) {
    if (fs::is_symlink(git, ignored)) {
      return Refused(git,
                     " is a link, which a box could replace; use `abx run`, which works on a copy");
    }
    ABX_RETURN_IF_ERROR(builder.Bind(git, fs::path(kWorkspacePath) / ".git", /*writable=*/false));
  }
  const fs::path common = fs::is_regular_file(git, ignored) ? CommonGitDirectory(git) : fs::path();
  return common.empty() ? absl::OkStatus() : builder.Bind(common, common, writable);
}

}  // namespace

absl::Status ProtectWorkspace(LayoutBuilder& builder, const fs::path& workspace,
                              const std::vector<fs::path>& granted, bool git_writable) {
  const auto inside = [&](const fs::path& path) {
    return kWorkspacePath / path.lexically_relative(workspace);
  };
  ABX_RETURN_IF_ERROR(ProtectGit(builder, workspace, git_writable));

  std::vector<fs::path> read_only = granted;
  std::error_code ignored;
  if (const fs::path manifest = ResolveExisting(workspace / "agentbox.toml");
      fs::is_regular_file(manifest, ignored)) {
    read_only.push_back(manifest);
  }
  for (const fs::path& path : read_only) {
    if (path != workspace && IsWithin(path, workspace)) {
      ABX_RETURN_IF_ERROR(builder.Bind(path, inside(path), /*writable=*/false));
    }
  }

  std::vector<fs::path> hidden = ScanWorkspace(workspace).env_files;
  std::erase_if(hidden, [&granted](const fs::path& file) { return Has(granted, file); });
  for (const fs::path& socket : SocketsBeneath(workspace)) hidden.push_back(workspace / socket);
  for (const fs::path& path : hidden) {
    ABX_RETURN_IF_ERROR(builder.Hide(inside(path)));
    builder.layout().setup.hidden.push_back(path.lexically_relative(workspace));
  }
  return absl::OkStatus();
}

}  // namespace agentbox
