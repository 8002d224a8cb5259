// The mounts that a checkout needs from the start if a box is to work in it.

#include "base/error.h"
#include "box/layout_builder.h"
#include "box/mount_guard.h"
#include "box/protocol.h"

namespace agentbox {
namespace {

// For copies of indexes, mostly.
constexpr uint64_t kMaxCoverBytes = uint64_t{2} << 30;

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

}  // namespace

absl::Status PrepareGuard(LayoutBuilder& builder, GuardPlan plan) {
  const fs::path& workspace = plan.workspace;
  std::error_code ignored;
  if (fs::is_regular_file(workspace / ".git", ignored))
    plan.common = CommonGitDirectory(workspace / ".git");
  if (!plan.common.empty()) {
    ABX_RETURN_IF_ERROR(builder.Bind(plan.common, plan.common, plan.git_writable));
    if (plan.git_writable) builder.layout().writable.push_back(plan.common);
  }
  for (const fs::path& socket : SocketsBeneath(workspace)) {
    ABX_RETURN_IF_ERROR(builder.Hide(kWorkspacePath / socket));
    builder.layout().setup.hidden.push_back(socket);
  }
  builder.Memory(protocol::kCoversPath, kMaxCoverBytes, "0700");
  builder.layout().guard = std::move(plan);
  return absl::OkStatus();
}

}  // namespace agentbox
