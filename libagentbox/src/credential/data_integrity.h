#pragma once

// Data Integrity proofs of the bip340-jcs-2025 suite.

#include "agentbox/identity.h"
#include "base/crypto.h"
#include "base/json.h"

namespace agentbox {

// What is signed. Any proof in `document`, and any proofValue in `proof`, is left out.
Hash ProofMessage(const Json& document, const Json& proof);

absl::StatusOr<Json> WithProof(const Identity& identity, Json document, absl::Time created);
// The signer. DataLoss if the proof does not hold.
absl::StatusOr<PublicKey> CheckProof(const Json& document);

// The key that a did:nostr or a did:key stands for. A fragment is ignored.
std::optional<PublicKey> KeyOfDid(std::string_view did);

}  // namespace agentbox
