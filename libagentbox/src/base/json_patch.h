#pragma once

#include "base/json.h"

namespace agentbox {

// RFC 6902. InvalidArgument for a malformed patch, Aborted for one that does not fit, and
// OutOfRange past 1,000 operations or once its copies add up to 64 MiB.
absl::StatusOr<Json> ApplyJsonPatch(Json document, const Json& patch);

}  // namespace agentbox
