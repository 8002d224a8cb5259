#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace agentbox {

struct SimpleCommand {
  std::vector<std::string> words;  // Without quotes, and with nothing expanded.
  bool captured = false;           // Its output goes to another command or a file.
};

// The commands in a shell script, as far as they can be told without running it.
std::vector<SimpleCommand> CommandsIn(std::string_view script);

}  // namespace agentbox
