#pragma once

// One target for each parser. libFuzzer drives them through fuzz/main.cc, and the unit tests with
// seeded mutations of the samples.

#include <string>
#include <string_view>
#include <vector>

namespace agentbox {

struct FuzzTarget {
  std::string_view name;
  // Whether the parser's promises hold for this input.
  bool (*holds)(std::string_view input);
  std::vector<std::string> samples;
};

std::vector<FuzzTarget> FuzzTargets();

}  // namespace agentbox
