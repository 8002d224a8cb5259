#pragma once

// A run's options as jobs and replays keep them.

#include "agentbox/redactor.h"
#include "agentbox/run_options.h"
#include "base/json.h"

namespace agentbox {

// Those that a job keeps. Nothing is redacted.
Json OptionsToJson(const RunOptions& options);
RunOptions OptionsFromJson(const Json& json);

// Those that a later run needs beyond the summary. A text that redaction would change is null, and
// has to be given again.
Json RequestToJson(RunOptions options, const Redactor& redactor);
// Fills in from that what `options` leaves open, and adds to its lists.
absl::Status InheritRequest(const RunResult& earlier, Json request, RunOptions& options);

// FailedPrecondition: `what` was redacted, and has to be given again with `option`.
absl::Status AskAgain(const RunResult& earlier, std::string_view what, std::string_view option);

}  // namespace agentbox
