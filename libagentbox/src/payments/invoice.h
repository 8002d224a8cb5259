#pragma once

#include "base/common.h"

namespace agentbox {

// A Lightning invoice (BOLT-11).
struct Invoice {
  // Checks its signature. A known field of the wrong length is an error.
  static absl::StatusOr<Invoice> Parse(std::string_view text);

  uint64_t millisats = 0;    // 0 if it leaves that to the payer.
  uint64_t expires = 0;      // In Unix seconds.
  std::string payment_hash;  // These two are hex.
  std::string payee;
};

}  // namespace agentbox
