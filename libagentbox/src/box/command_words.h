#pragma once

#include "base/common.h"

namespace agentbox {

struct CommandWord {
  std::string text;   // Without quotes. Of "$DIRECTORY/name" or "$(command)/name", just the name.
  bool runs = false;  // It is a program, or the script that an interpreter is given.
  bool is_partial = false;  // Its start was a variable or a substitution.
  bool is_value = false;    // Of NAME=value or --option=value.
};

// The words of a shell script that could name a file, as far as that can be told without running
// it.
std::vector<CommandWord> CommandWords(std::string_view script);

}  // namespace agentbox
