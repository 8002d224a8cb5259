#pragma once

#include <string_view>
#include <vector>

namespace agentbox {

// Finds the literals that a line gives to secret-like names, in the syntax of shells, configuration
// files, URLs, connection strings, XML and common languages. Takes time linear in the line.
void ReadAssignments(std::string_view line, std::vector<std::string_view>& values);

}  // namespace agentbox
