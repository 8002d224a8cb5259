#include "journal/envelope.h"

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

constexpr std::string_view kPayloadType = "application/vnd.in-toto+json";

Hash Digest(std::string_view payload) { return Sha256::Of(PreAuthEncoding(kPayloadType, payload)); }

}  // namespace

std::string PreAuthEncoding(std::string_view type, std::string_view payload) {
  return Cat("DSSEv1 ", type.size(), ' ', type, ' ', payload.size(), ' ', payload);
}

absl::StatusOr<Json> SealEnvelope(const Identity& identity, const Json& statement) {
  const std::string payload = statement.Canonical();
  ABX_LET(const std::string signature, identity.Sign(AsBytes(Digest(payload))));
  const Json entry = Json::Object({{"keyid", identity.did()}, {"sig", ToBase64(signature)}});
  return Json::Object({{"payloadType", kPayloadType},
                       {"payload", ToBase64(payload)},
                       {"signatures", Json::Array{entry}}});
}

absl::StatusOr<OpenedEnvelope> OpenEnvelope(const Json& envelope) {
  const Json::Array& signatures = envelope["signatures"].items();
  const std::optional<std::string> payload = FromBase64(envelope["payload"].str());
  if (envelope["payloadType"].str() != kPayloadType || !payload || signatures.size() != 1 ||
      signatures[0].members().size() != 2) {
    return Damaged("not a receipt: it is not an in-toto envelope with one signature");
  }
  const std::string_view key_id = signatures[0]["keyid"].str();
  const absl::StatusOr<PublicKey> signer = PublicKey::Parse(key_id);
  const std::string signature = FromBase64(signatures[0]["sig"].str()).value_or("");
  if (!signer.ok() || signer->did() != key_id ||
      !signer->Verify(AsBytes(Digest(*payload)), signature).ok()) {
    return Damaged("the statement does not match its signature");
  }
  Json statement = Json::ParseOrNull(*payload, kMaxJsonDepth + 2);
  if (statement["_type"].str() != kStatementType ||
      statement["predicateType"].str() != kPredicateType) {
    return Damaged("not a receipt that this release knows: its predicate type is not ",
                   kPredicateType);
  }
  return OpenedEnvelope{.signer = *signer, .statement = std::move(statement)};
}

}  // namespace agentbox
