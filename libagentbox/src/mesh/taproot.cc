#include "mesh/taproot.h"

#include <secp256k1.h>

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

Hash Tweak(std::string_view point, std::string_view state) {
  const Hash tag = Sha256::Of("TapTweak");
  return Sha256::Of(Cat(AsBytes(tag), AsBytes(tag), point.substr(1), AsBytes(Sha256::Of(state))));
}

std::string Compressed(const secp256k1_pubkey& point) {
  std::array<uint8_t, 33> bytes{};
  size_t size = bytes.size();
  secp256k1_ec_pubkey_serialize(secp256k1_context_static, bytes.data(), &size, &point,
                                SECP256K1_EC_COMPRESSED);
  return Cat(AsBytes(bytes));
}

}  // namespace

absl::StatusOr<std::string> PointOf(std::string_view secret) {
  const std::unique_ptr<secp256k1_context, void (*)(secp256k1_context*)> context(
      secp256k1_context_create(SECP256K1_CONTEXT_NONE), secp256k1_context_destroy);
  secp256k1_pubkey point;
  if (secret.size() != 32 ||
      secp256k1_ec_pubkey_create(context.get(), &point, AsUnsigned(secret)) != 1)
    return Invalid("that is not a secret key");
  return Compressed(point);
}

absl::StatusOr<std::string> NextPoint(std::string_view point, std::string_view state) {
  secp256k1_pubkey parsed;
  if (point.size() != 33 ||
      secp256k1_ec_pubkey_parse(secp256k1_context_static, &parsed, AsUnsigned(point),
                                point.size()) != 1 ||
      secp256k1_ec_pubkey_tweak_add(secp256k1_context_static, &parsed,
                                    Tweak(point, state).data()) != 1)
    return Invalid("the trail's key is not a point, or cannot take that state");
  return Compressed(parsed);
}

absl::StatusOr<std::string> NextSecret(std::string secret, std::string_view state) {
  ABX_LET(const std::string point, PointOf(secret));
  if (secp256k1_ec_seckey_tweak_add(secp256k1_context_static,
                                    reinterpret_cast<uint8_t*>(secret.data()),
                                    Tweak(point, state).data()) != 1)
    return Invalid("the trail's key cannot take that state");
  return secret;
}

std::string TaprootAddress(std::string_view point, bool mainnet) {
  Bech32 address = Bech32::FromBytes(mainnet ? "bc" : "tb", point.substr(1));
  address.groups.insert(0, 1, '\1');
  return address.ToString(/*m=*/true);
}

std::string SpendingDescriptor(std::string_view secret, bool mainnet) {
  const std::string key = Cat(mainnet ? '\x80' : '\xef', secret, '\1');
  const Hash check = Sha256::Of(AsBytes(Sha256::Of(key)));
  return Cat("rawtr(", ToBase58(Cat(key, AsBytes(check).substr(0, 4))), ')');
}

}  // namespace agentbox
