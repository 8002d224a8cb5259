#pragma once

// RFC 6962 proofs about a stream, which can be checked without the journal. Safe on any thread.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/status.h>

#include "agentbox/export.h"

namespace agentbox {

struct Proof {
  std::string checkpoint;  // The signed note that the hashes lead to.
  std::vector<std::array<uint8_t, 32>> hashes;
};

// Each is OK only if `signer` signed the checkpoints and the proof holds; otherwise DataLoss, or
// Unauthenticated for another signer.

// That `event`, as JSON, is in the stream.
AGENTBOX_EXPORT absl::Status CheckInclusion(std::string_view event, const Proof& proof,
                                            std::string_view signer);
// That the stream has only grown since `old_checkpoint`.
AGENTBOX_EXPORT absl::Status CheckConsistency(std::string_view old_checkpoint, const Proof& proof,
                                              std::string_view signer);

}  // namespace agentbox
