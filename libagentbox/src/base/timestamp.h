#pragma once

#include <absl/time/time.h>

#include "base/common.h"

namespace agentbox {

// RFC 3339 in UTC, to the millisecond.
std::string FormatTimestamp(absl::Time time);
// Any RFC 3339 time.
std::optional<absl::Time> ParseTimestamp(std::string_view text);
// The present, as exactly as a timestamp holds it.
absl::Time NowInMillis();

}  // namespace agentbox
