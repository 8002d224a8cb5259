#pragma once

// NIP-98: a Nostr event as the proof of one HTTP request.

#include <absl/time/time.h>

#include "agentbox/identity.h"
#include "base/common.h"

namespace agentbox {

// The value of an Authorization header.
absl::StatusOr<std::string> SignRequest(const Identity& signer, const std::string& url,
                                        const std::string& method, std::string_view body);

struct SignedRequest {
  static constexpr absl::Duration kWindow = absl::Seconds(60);

  // Checks all but the body, which may not be in yet. Unauthenticated says what is wrong.
  static absl::StatusOr<SignedRequest> Open(std::string_view token, std::string_view url,
                                            std::string_view method, absl::Time now);
  bool Covers(std::string_view body) const;

  PublicKey signer;
  std::string signature;  // In hex. No other is valid without the key, so it tells a replay.
  std::string payload;
};

}  // namespace agentbox
