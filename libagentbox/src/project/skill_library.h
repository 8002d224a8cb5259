#pragma once

#include "agentbox/skills.h"
#include "base/files.h"
#include "base/json.h"

namespace agentbox {

// OK for what the Agent Skills specification takes as a name.
absl::Status CheckSkillName(std::string_view name);

Skill SkillOf(const Json& capability);

// The folder is one skill, or holds skills. One whose SKILL.md is a link out of it is passed over.
absl::StatusOr<std::vector<Skill>> SkillsIn(const fs::path& folder, std::string_view source);

// Every file of the skills that were added, by NAME/PATH.
absl::StatusOr<std::map<std::string, std::string>> AddedSkillFiles(const State& state);

}  // namespace agentbox
