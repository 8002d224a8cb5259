#pragma once

#include "agentbox/result.h"
#include "telemetry/telemetry.h"

namespace agentbox {

// Counts a run that has ended, and exports its span.
void ReportRun(Telemetry& telemetry, const RunResult& run);

}  // namespace agentbox
