#pragma once

// Agent Skills: folders with a SKILL.md, which agents find in their HOME. Safe on any thread.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/manifest.h"
#include "agentbox/state.h"

namespace agentbox {

struct AGENTBOX_EXPORT Skill {
  std::string ToJson() const;

  std::string name;
  std::string description;
  // "capability", "added", "manifest" for tools.skill_folders, or "project" for .agents/skills.
  std::string source;
  std::filesystem::path folder = {};  // Empty for a capability's.
  std::string text = {};              // Its SKILL.md.
};

// All that an agent would find in a run of the project.
AGENTBOX_EXPORT absl::StatusOr<std::vector<Skill>> ListSkills(const Project& project,
                                                              const State& state);

// Copies skills into the state directory, for every later run of any project, and returns them.
// `source` is a skill's folder, a folder of them, or the name of one that was promoted in the
// project. It replaces any of the same name. If one is not valid, none is added. Each has at most
// 50 files and 1 MiB.
AGENTBOX_EXPORT absl::StatusOr<std::vector<Skill>> AddSkills(const Project& project,
                                                             const State& state,
                                                             const std::filesystem::path& source);
AGENTBOX_EXPORT absl::Status RemoveSkill(const State& state, std::string_view name);

}  // namespace agentbox
