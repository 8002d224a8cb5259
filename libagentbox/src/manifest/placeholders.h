#pragma once

// {task} and its like, in agents' definitions and commands.

#include "base/common.h"

namespace agentbox {

// Each with the variable that holds the same in the box.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kPlaceholders = {
    {{"{task}", "AGENTBOX_TASK"},
     {"{model}", "AGENTBOX_MODEL"},
     {"{workspace}", "AGENTBOX_WORKSPACE"}}};

// One pass, so that a placeholder inside a value stays text.
std::string Fill(std::string_view text, const std::map<std::string, std::string>& values);

// Replaces those three with references to their variables, so that the shell never reads their text
// as code.
absl::StatusOr<std::string> ReferToVariables(std::string_view shell_command);

}  // namespace agentbox
