#include <secp256k1.h>
#include <secp256k1_extrakeys.h>
#include <secp256k1_schnorrsig.h>

#include "agentbox/identity.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "base/json.h"

namespace agentbox {
namespace {

constexpr std::string_view kDidPrefix = "did:nostr:";
// Base16 ("f"), the secp256k1 multicodec, and the even parity that BIP-340 implies.
constexpr std::string_view kMultikeyPrefix = "fe70102";
constexpr std::string_view kOddMultikeyPrefix = "fe70103";

std::optional<std::string> DecodeKey(std::string_view text) {
  if (const std::optional<Bech32> npub = Bech32::Parse(text); npub && npub->prefix == "npub") {
    return npub->Bytes();
  }
  const std::string lower = Lower(text);
  std::string_view hex = lower;
  // A Multikey's "F" would announce another base, so there the case matters.
  if (!Consume(hex, kDidPrefix) && hex.size() > 64 && text.starts_with('f') &&
      !Consume(hex, kMultikeyPrefix)) {
    Consume(hex, kOddMultikeyPrefix);
  }
  return FromHex(hex);
}

}  // namespace

absl::StatusOr<PublicKey> PublicKey::Parse(std::string_view text) {
  // The text is not quoted back: someone may have pasted a secret key by mistake.
  const std::optional<Hash> bytes = ToHash(DecodeKey(Trim(text)).value_or(""));
  if (!bytes) return Invalid("not a public key; give did:nostr: with 64 hex digits, or an npub");
  secp256k1_xonly_pubkey point;
  if (secp256k1_xonly_pubkey_parse(secp256k1_context_static, &point, bytes->data()) != 1) {
    return Invalid("not a public key: no point of secp256k1 has that value; check it for a typo");
  }
  return PublicKey(*bytes);
}

std::string PublicKey::hex() const { return ToHex(AsBytes(bytes_)); }
std::string PublicKey::did() const { return Cat(kDidPrefix, hex()); }
std::string PublicKey::npub() const {
  return Bech32::FromBytes("npub", AsBytes(bytes_)).ToString();
}
std::string PublicKey::multikey() const { return Cat(kMultikeyPrefix, hex()); }

std::string PublicKey::DidDocument() const {
  const Json method = Json::Object({{"id", did() + "#key1"},
                                    {"type", "Multikey"},
                                    {"controller", did()},
                                    {"publicKeyMultibase", multikey()}});
  return Json::Object({{"@context", Json::Array{"https://www.w3.org/ns/cid/v1",
                                                "https://w3id.org/nostr/context"}},
                       {"id", did()},
                       {"type", "DIDNostr"},
                       {"verificationMethod", Json::Array{method}},
                       {"authentication", Json::Array{"#key1"}},
                       {"assertionMethod", Json::Array{"#key1"}}})
      .Canonical();
}

absl::Status PublicKey::Verify(std::string_view message, std::string_view signature) const {
  secp256k1_xonly_pubkey point;
  if (signature.size() == 64 &&
      secp256k1_xonly_pubkey_parse(secp256k1_context_static, &point, bytes_.data()) == 1 &&
      secp256k1_schnorrsig_verify(secp256k1_context_static, AsUnsigned(signature),
                                  AsUnsigned(message), message.size(), &point) == 1) {
    return absl::OkStatus();
  }
  return absl::UnauthenticatedError("the signature does not match");
}

}  // namespace agentbox
