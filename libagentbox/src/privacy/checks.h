#pragma once

// What a regular expression cannot decide: whether a match really is something to hide.

#include "base/common.h"

namespace agentbox {

struct Candidate {
  std::string_view before() const { return {line.begin(), value.begin()}; }
  std::string_view after() const { return {value.end(), line.end()}; }

  std::string_view line;
  std::string_view name;   // The group called "name", if the pattern has one.
  std::string_view value;  // Part of `line`. A check may narrow or extend it.
};

using Check = bool (*)(Candidate&);

// Each is null for a name that it does not know.
Check FindCheck(std::string_view name);
Check FindPersonalCheck(std::string_view name);

// Finds the literals that a line gives to secret-like names, in the syntax of shells, configuration
// files, URLs, connection strings, XML and common languages. Takes time linear in the line.
void ReadAssignments(std::string_view line, std::vector<std::string_view>& values);

}  // namespace agentbox
