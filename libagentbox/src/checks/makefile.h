#pragma once

#include <set>

#include "base/common.h"

namespace agentbox {

// The part of a makefile that can matter to some goals.
struct MakefilePart {
  // No goals means the first target. A rule is left out only if it has a plain target that the rest
  // never mentions.
  static MakefilePart For(std::string_view makefile, std::set<std::string> goals);

  std::string text;
  std::string commands;  // Those of the rules that make the goals, with plain variables filled in.
  std::vector<std::string> includes = {};
  std::set<std::string> goals = {};
};

}  // namespace agentbox
