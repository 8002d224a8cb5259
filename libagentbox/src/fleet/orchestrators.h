#pragma once

// The orchestrator slot, where each agent is a run.

#include "run/runner.h"
#include "slots/built_in.h"

namespace agentbox {

RunOptions OptionsFor(const SpawnRequest& request);

std::shared_ptr<OrchestratorAdapter> LocalOrchestrator(Runner runner);
// Each agent is a job of one task.
std::shared_ptr<OrchestratorAdapter> ClusterOrchestrator(Runner runner);

}  // namespace agentbox
