#pragma once

// Lists of tasks, and the worker that carries one out on a cluster's node. Runs::StartAll sends
// them. docs/fleet.md has the formats. Safe on any thread.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/runs.h"

namespace agentbox {

inline constexpr size_t kMaxTasks = 1000;
inline constexpr size_t kMaxTaskFileBytes = size_t{64} << 20;

// Reads CSV or JSON Lines. Each row is laid over `defaults`. There, `agent` may be a list such as
// "codex,claude:opus", and a row that names no agent then gives a task for each. InvalidArgument
// names the line.
AGENTBOX_EXPORT absl::StatusOr<std::vector<RunOptions>> ParseTasks(std::string_view text,
                                                                   const RunOptions& defaults = {});

struct WorkOptions {
  std::filesystem::path job = {};  // Its bundle.
  std::string owner = {};          // The key that must have signed it.
  // The task is `tasks[index]`, or `index` if that list is empty. By default the index is that of
  // Slurm's array or Kubernetes's Job.
  std::vector<size_t> tasks = {};
  std::optional<size_t> index = {};
};

// Runs one task under the key in AGENTBOX_SECRETS, and leaves its receipt in the bundle. It reads
// neither the user's state nor their manifest. Wait gives no result if the task had one already.
AGENTBOX_EXPORT absl::StatusOr<Batch> Work(const WorkOptions& options, RunObserver observer = {});

// Makes the workers' key in a directory of secrets, unless it is there, and returns its did:nostr.
AGENTBOX_EXPORT absl::StatusOr<std::string> MakeWorkerKey(const std::filesystem::path& secrets);

}  // namespace agentbox
