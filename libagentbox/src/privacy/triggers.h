#pragma once

#include <cstddef>
#include <deque>

#include "privacy/rule.h"

namespace agentbox {

// The built-in rules, in the order of BuiltInRules().
const std::deque<Rule>& CompiledRules();

// A line on which a rule may match.
struct Hit {
  std::string_view line;  // Without its terminator.
  size_t rule = 0;
};

constexpr bool EndsLine(char c) { return c == '\n' || c == '\r'; }

// The line of `text` that holds offset `at`.
std::string_view LineAt(std::string_view text, size_t at);

// Whether any rule may match. It may err towards yes.
bool HasHit(std::string_view text);

// Each pair of line and rule once, in the order of the text. Uses Vectorscan if the CPU can.
void FindHits(std::string_view text, std::vector<Hit>& hits);
// The same through RE2 alone.
void FindHitsPortably(std::string_view text, std::vector<Hit>& hits);

}  // namespace agentbox
