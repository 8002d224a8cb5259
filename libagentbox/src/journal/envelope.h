#pragma once

// A DSSE envelope around an in-toto Statement, signed with BIP-340.

#include "agentbox/identity.h"
#include "base/json.h"

namespace agentbox {

inline constexpr std::string_view kStatementType = "https://in-toto.io/Statement/v1";
inline constexpr std::string_view kPredicateType = "urn:agentbox:meta:receipt-v1";

// DSSE's pre-authentication encoding: what the signature covers.
std::string PreAuthEncoding(std::string_view type, std::string_view payload);

// An object with payloadType, payload and signatures.
absl::StatusOr<Json> SealEnvelope(const Identity& identity, const Json& statement);

struct OpenedEnvelope {
  PublicKey signer;
  Json statement;
};

// Checks the signature of the key that the envelope names. DataLoss otherwise.
absl::StatusOr<OpenedEnvelope> OpenEnvelope(const Json& envelope);

}  // namespace agentbox
