#pragma once

// The built-in redaction rules. The build generates their definitions from data/redaction.

#include <cstddef>
#include <span>

#include "base/common.h"

namespace agentbox {

struct RuleText {
  std::string_view id;
  std::string_view label;
  std::string_view trigger;  // Cheap to search for; matches every line that `pattern` does.
  std::string_view pattern;  // Its first unnamed group that takes part is what is hidden.
  std::string_view check;    // The name of a function that confirms the match, or empty.
  std::string_view reader;   // In place of a pattern: the name of a function that reads the line.
  std::string_view body;     // If set, a match opens a block; this is tried on each later line.
  std::string_view skip;     // Lines that neither belong to the block nor end it.
  size_t run = 0;            // In place of a trigger: this many letters and digits in a row.
};

std::span<const RuleText> BuiltInRules();

// A serialised Vectorscan database of the triggers, numbered as the rules are.
std::string_view TriggerDatabase();

}  // namespace agentbox
