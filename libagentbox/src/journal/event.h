#pragma once

// The stored form of an event: RFC 8785 JSON whose keys, and so whose layout, never vary.

#include "agentbox/journal.h"
#include "base/common.h"

namespace agentbox {

inline constexpr std::string_view kSealKind = "seal";

// The fields of an event, as views of its text.
struct EventFields {
  std::string_view data;
  std::string_view kind;
  std::string_view prev;  // Hex.
  uint64_t seq = 0;
  Source source = Source::kObserved;
  std::string_view stream;
  std::string_view ts;
};

void AppendEvent(std::string& out, const EventFields& fields);

// Reads the fields around `data` from the end, without parsing `data`. `json` must be canonical.
std::optional<EventFields> SplitEvent(std::string_view json);

// DataLoss if `json` is not an event.
absl::StatusOr<Event> ToEvent(std::string_view json);

}  // namespace agentbox
