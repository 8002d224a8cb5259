#pragma once

// The Agentbox ecosystem's event log: one JSON record a line, each with the hash of the one before.

#include "agentbox/events.h"
#include "base/json.h"

namespace agentbox {

inline constexpr size_t kMaxLogLineBytes = size_t{1} << 20;

// The `hash` of `record`, given its `prev_hash`.
std::string ChainHash(const Json& record);
std::string FirstPrevHash();

// Checks one log, a line at a time.
class ChainedLog {
 public:
  // Returns the record. DataLoss if it breaks the chain.
  absl::StatusOr<Json> Add(std::string_view line);
  const ImportReport& report() const { return report_; }

 private:
  ImportReport report_;
};

}  // namespace agentbox
