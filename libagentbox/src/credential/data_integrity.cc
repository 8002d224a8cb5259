#include "credential/data_integrity.h"

#include "base/encoding.h"
#include "base/timestamp.h"

namespace agentbox {
namespace {

constexpr std::string_view kSuite = "bip340-jcs-2025";

std::string FromMultibase(std::string_view text) {
  return Consume(text, "z") && text.size() < 100 ? FromBase58(text).value_or("") : "";
}

}  // namespace

Hash ProofMessage(const Json& document, const Json& proof) {
  return Sha256()
      .Update(AsBytes(Sha256::Of(proof.Without("proofValue").Canonical())))
      .Update(AsBytes(Sha256::Of(document.Without("proof").Canonical())))
      .Finish();
}

absl::StatusOr<Json> WithProof(const Identity& identity, Json document, absl::Time created) {
  Json proof = Json::Object({{"@context", document["@context"]},
                             {"type", "DataIntegrityProof"},
                             {"cryptosuite", kSuite},
                             {"created", FormatTimestamp(created)},
                             {"verificationMethod", identity.did() + "#key1"},
                             {"proofPurpose", "assertionMethod"}});
  ABX_LET(const std::string signature, identity.Sign(AsBytes(ProofMessage(document, proof))));
  return std::move(document.Set("proof", proof.Set("proofValue", 'z' + ToBase58(signature))));
}

absl::StatusOr<PublicKey> CheckProof(const Json& document) {
  Json proof = document["proof"];
  if (proof["type"].str() != "DataIntegrityProof" || proof["cryptosuite"].str() != kSuite ||
      proof["proofPurpose"].str() != "assertionMethod") {
    return Damaged("it has no assertion proof of the suite ", kSuite);
  }
  const std::optional<PublicKey> signer = KeyOfDid(proof["verificationMethod"].str());
  if (!signer) return Damaged("its proof names no did:nostr or did:key of secp256k1");
  if (proof["@context"].is_null()) proof.Set("@context", document["@context"]);
  const absl::Status signed_so = signer->Verify(AsBytes(ProofMessage(document, proof)),
                                                FromMultibase(proof["proofValue"].str()));
  if (!signed_so.ok()) return Damaged("it is not what was signed");
  return *signer;
}

std::optional<PublicKey> KeyOfDid(std::string_view did) {
  did = did.substr(0, did.find('#'));
  std::string text(did);
  if (Consume(did, "did:key:")) {
    text = did.starts_with('f') ? Cat(did) : 'f' + ToHex(FromMultibase(did));
  } else if (!did.starts_with("did:nostr:")) {
    return std::nullopt;
  }
  const absl::StatusOr<PublicKey> key = PublicKey::Parse(text);
  return key.ok() ? std::optional(*key) : std::nullopt;
}

}  // namespace agentbox
