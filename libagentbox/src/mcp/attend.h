#pragma once

#include "mcp/tools.h"

namespace agentbox {

// Serves `session` with tools under its agent's key, on a socket that only its boxes are shown.
absl::StatusOr<std::unique_ptr<Attendant>> Attend(const RunServices::Context& context,
                                                  Session::Impl& session,
                                                  std::function<Slots(Party)> slots_for);

}  // namespace agentbox
