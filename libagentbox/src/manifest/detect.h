#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace agentbox {

// How a project is tested, as far as its files tell.
struct TestPlan {
  std::string command;
  std::string setup = {};
  std::string recipe = {};                 // What the set-up needs to reach.
  std::vector<std::string> programs = {};  // Those that the commands start indirectly.
};

TestPlan DetectTests(const fs::path& root);

// The text of a project's file; empty if it is missing or no regular file.
std::string ProjectText(const fs::path& file);

}  // namespace agentbox
