#pragma once

// Lets an editor drive a boxed agent, over version 1 of the Agent Client Protocol.

#include <stop_token>

#include <absl/status/status.h>

#include "agentbox/export.h"
#include "agentbox/runtime.h"

namespace agentbox {

struct AcpOptions {
  RuntimeOptions runtime = {};  // Its project is the directory that the editor names.
  RunOptions run = {};          // For the first run of each conversation, which gives the task.
  int input_fd = 0;
  int output_fd = 1;
  std::stop_token stop = {};
};

// Serves until the input ends or `stop` is asked for, and then cancels what is under way. Each turn
// is a run that goes on with the one before. The agent never speaks to the editor itself, and the
// editor is never asked to read, write or run anything.
AGENTBOX_EXPORT absl::Status ServeAcp(const AcpOptions& options);

}  // namespace agentbox
