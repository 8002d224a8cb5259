#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verb.h"

namespace abx {

std::string Overview(const std::vector<VerbGroup>& groups);
std::string VerbHelp(const Verb& verb);

// For `abx help TOPIC`: the overview for "", the man page for "man", and the completion script for
// "bash", "zsh" or "fish".
std::optional<std::string> GeneratedPage(const std::vector<VerbGroup>& groups,
                                         std::string_view topic);

}  // namespace abx
