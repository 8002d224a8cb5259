#include "signing/verifying_key.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "signing/ssh_wire.h"

namespace agentbox {
namespace {

absl::Status OtherKindOfKey() {
  return absl::UnimplementedError(
      "that kind of key cannot sign receipts; use an Ed25519 or P-256 key, such as `ssh-keygen -t "
      "ed25519` makes");
}

std::string Ed25519Blob(std::string_view point) {
  return SshString(kSshEd25519) + SshString(point);
}

std::string P256Blob(std::string_view point) {
  return SshString(kSshP256) + SshString("nistp256") + SshString(point);
}

absl::StatusOr<VerifyingKey> FromPem(std::string_view text) {
  const std::shared_ptr<BIO> input(BIO_new_mem_buf(AsUnsigned(text), static_cast<int>(text.size())),
                                   BIO_free);
  const OpenSslKey key(PEM_read_bio_PUBKEY(input.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  if (!key) return Invalid("that is no public key; its PEM starts with BEGIN PUBLIC KEY");
  return VerifyingKey::Of(key);
}

}  // namespace

OpenSslKey P256Key(std::string_view point, std::string_view secret) {
  const std::shared_ptr<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  const std::shared_ptr<BIGNUM> number(
      BN_bin2bn(AsUnsigned(secret), static_cast<int>(secret.size()), nullptr), BN_clear_free);
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "prime256v1", 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, AsUnsigned(point),
                                   point.size());
  if (!secret.empty())
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_PRIV_KEY, number.get());
  const std::shared_ptr<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()),
                                               OSSL_PARAM_free);
  const std::shared_ptr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr),
                                              EVP_PKEY_CTX_free);
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters.get());
  return {key, EVP_PKEY_free};
}

VerifyingKey::VerifyingKey(OpenSslKey key, std::string_view blob)
    : key_(std::move(key)),
      blob_(blob),
      id_("SHA256:" + ReplaceAll(ToBase64(AsBytes(Sha256::Of(blob))), "=", "")) {}

absl::StatusOr<VerifyingKey> VerifyingKey::FromSshBlob(std::string_view blob) {
  SshReader reader(blob);
  const std::string_view kind = reader.String();
  if (kind != kSshEd25519 && kind != kSshP256) return OtherKindOfKey();
  if (kind == kSshP256) reader.String();
  const std::string_view point = reader.String();
  OpenSslKey key;
  if (blob == P256Blob(point) && point.size() == 65) key = P256Key(point);
  if (blob == Ed25519Blob(point)) {
    key.reset(
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, AsUnsigned(point), point.size()),
        EVP_PKEY_free);
  }
  if (!key) return Invalid("the SSH key is damaged; copy the whole line of its .pub file");
  return VerifyingKey(std::move(key), blob);
}

absl::StatusOr<VerifyingKey> VerifyingKey::Of(const OpenSslKey& key) {
  std::array<char, 32> group{};
  EVP_PKEY_get_group_name(key.get(), group.data(), group.size(), nullptr);
  const bool p256 = std::string_view(group.data()) == "prime256v1";
  if (!p256 && EVP_PKEY_is_a(key.get(), "ED25519") != 1) return OtherKindOfKey();
  std::array<uint8_t, 65> point{};
  size_t size = 0;
  // The encoded form of a curve's point is never compressed.
  EVP_PKEY_get_octet_string_param(
      key.get(), p256 ? OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY : OSSL_PKEY_PARAM_PUB_KEY, point.data(),
      point.size(), &size);
  const std::string_view bytes = AsBytes(point).substr(0, size);
  return FromSshBlob(p256 ? P256Blob(bytes) : Ed25519Blob(bytes));
}

absl::StatusOr<VerifyingKey> VerifyingKey::Parse(std::string_view text) {
  text = Trim(text);
  if (text.starts_with("-----BEGIN")) return FromPem(text);
  if (text.starts_with("SHA256:"))
    return Invalid("that is a key's fingerprint; give the line of its .pub file");
  if (text.starts_with("ssh-") || text.starts_with("ecdsa-") || text.starts_with("sk-")) {
    const std::string line = ReplaceAll(text, "\t", " ");
    const std::vector<std::string_view> words = Fields(line, ' ');
    if (words[0] != kSshEd25519 && words[0] != kSshP256) return OtherKindOfKey();
    absl::StatusOr<VerifyingKey> key =
        FromSshBlob(FromBase64(words.size() > 1 ? words[1] : "").value_or(""));
    if (key.ok()) return key;
    return Invalid("the SSH key is damaged; give the whole line of its .pub file, in quotes");
  }
  ABX_LET(const PublicKey key, PublicKey::Parse(text));
  return VerifyingKey(key);
}

absl::StatusOr<std::vector<VerifyingKey>> VerifyingKey::ParseAll(const Strings& texts) {
  std::vector<VerifyingKey> keys;
  for (const std::string& text : texts) {
    const absl::StatusOr<VerifyingKey> key = Parse(text);
    if (!key.ok()) return Invalid("the expected signer: ", key.status().message());
    keys.push_back(*key);
  }
  return keys;
}

std::string VerifyingKey::ToString() const {
  return nostr_ ? id_ : Cat(SshReader(blob_).String(), ' ', ToBase64(blob_));
}

bool VerifyingKey::Verifies(std::string_view message, std::string_view signature) const {
  if (nostr_) return nostr_->Verify(AsBytes(Sha256::Of(message)), signature).ok();
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* digest = EVP_PKEY_is_a(key_.get(), "EC") == 1 ? EVP_sha256() : nullptr;
  return EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, key_.get()) == 1 &&
         EVP_DigestVerify(context.get(), AsUnsigned(signature), signature.size(),
                          AsUnsigned(message), message.size()) == 1;
}

}  // namespace agentbox
