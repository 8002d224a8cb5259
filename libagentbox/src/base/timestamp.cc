#include "base/timestamp.h"

#include <absl/time/clock.h>

namespace agentbox {

std::string FormatTimestamp(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

std::optional<absl::Time> ParseTimestamp(std::string_view text) {
  absl::Time time;
  // Abseil would also take "infinite-future".
  const bool parsed = !text.empty() && IsDigit(text[0]) &&
                      absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr);
  return parsed ? std::optional(time) : std::nullopt;
}

absl::Time NowInMillis() { return absl::FromUnixMillis(absl::ToUnixMillis(absl::Now())); }

}  // namespace agentbox
