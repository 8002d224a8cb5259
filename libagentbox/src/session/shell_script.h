#pragma once

// What is written to the input of a shell that lasts. After each command it writes the exit status,
// as a line, to protocol::kReportFd. SIGURG makes it give up the command that it has.

#include "base/common.h"

namespace agentbox {

std::string ShellPrologue(bool is_bash);
std::string ShellStep(bool is_bash, std::string_view script);

}  // namespace agentbox
