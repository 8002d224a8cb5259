#pragma once

// A run's summary: the data of its first and last events, and the predicate of its receipt.

#include "agentbox/result.h"
#include "base/json.h"

namespace agentbox {

Json SummaryOf(const RunResult& result);
RunResult ResultFrom(const Json& summary);

Json UsageToJson(const Usage& usage);

}  // namespace agentbox
