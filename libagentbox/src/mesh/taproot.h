#pragma once

// The keys of a block-trail. Each mark tweaks the point before it by its state. Unlike in BIP-341,
// that point keeps its parity.

#include "base/common.h"

namespace agentbox {

// Points are compressed, in 33 bytes, and secrets have 32.
absl::StatusOr<std::string> PointOf(std::string_view secret);
absl::StatusOr<std::string> NextPoint(std::string_view point, std::string_view state);
absl::StatusOr<std::string> NextSecret(std::string secret, std::string_view state);

std::string TaprootAddress(std::string_view point, bool mainnet);
// An output descriptor, without its checksum, that spends that address.
std::string SpendingDescriptor(std::string_view secret, bool mainnet);

}  // namespace agentbox
