#pragma once

// Splits shell text, as far as that can be done without running it.

#include "base/common.h"

namespace agentbox {

struct SimpleCommand {
  // Without quotes, and with nothing expanded. A lone "$" stands where a command's output would.
  std::vector<std::string> words;
  bool captured = false;  // Its output goes to another command or a file.
};

struct ShellScript {
  std::vector<SimpleCommand> commands;  // One in backquotes comes before the one that holds it.
  // What stands in each $(...). It is left unsplit, since in a Makefile it is a variable.
  std::vector<std::string> substitutions;
  std::vector<std::string> outputs;  // The words that output is redirected to.
};

ShellScript SplitShell(std::string_view script);
inline std::vector<SimpleCommand> CommandsIn(std::string_view script) {
  return SplitShell(script).commands;
}

}  // namespace agentbox
