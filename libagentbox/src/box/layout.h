#pragma once

// Turns a BoxSpec into a filesystem: bwrap's arguments, and the descriptors that they name.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agentbox/box.h"
#include "base/files.h"
#include "base/stop.h"
#include "box/guard_plan.h"
#include "box/lookups.h"

namespace agentbox {

inline constexpr std::string_view kWorkspacePath = "/workspace";
inline constexpr std::string_view kHomePath = "/home/agent";
inline constexpr std::string_view kDoorPath = "/run/agentbox/door";
inline constexpr std::string_view kBridgePath = "/run/agentbox/mcp";

// What only the library may say about a box.
struct BoxPrivileges {
  bool own_workspace =
      false;  // The library made it, so it is neither guarded nor partly protected.
  bool own_home = false;
  bool own_root = false;
  std::vector<fs::path> private_paths;  // Never to be mounted.
  fs::path inbound;  // A file of the library's that the box may read as it grows.
  fs::path door;     // A directory with the run's own socket, shown at kDoorPath.
  std::map<std::string, std::string> files;  // Read-only, by their paths.
  // Stopped once the command has ended, so that a callback can stop waiting.
  StopSource ended;
  StopSource concluded;  // Stopped once Wait would return at once.
  fs::path manifest;     // The one in use. In the workspace it is read-only, whatever its name.
  // Hears what was set aside or why the disk ended the box, just before Wait returns. Without it,
  // that goes to the command's standard error.
  std::function<absl::Status(const std::string&)> warn;
  // Is told of each name that the command uses, first. That slows it, and needs on_activity.
  OnLookup on_lookup;
};

struct Layout {
  std::vector<std::string> arguments;
  std::vector<UniqueFd> files;             // Numbered from protocol::kFirstFileFd.
  std::vector<UniqueFd> pins;              // Keep the checked inodes from being reused.
  std::vector<std::string> mount_checks;   // protocol::Record::kMount values.
  std::map<std::string, std::string> env;  // What the layout itself implies.
  BoxSetup setup;
  std::vector<fs::path> writable;  // The host's directories.
  std::optional<GuardPlan> guard;  // For work in place.
};

absl::StatusOr<Layout> PlanLayout(const BoxSpec& spec, const BoxPrivileges& privileges);

}  // namespace agentbox
