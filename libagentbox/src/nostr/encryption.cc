#include "nostr/encryption.h"

#include <secp256k1_ecdh.h>

#include <bit>
#include <cstring>
#include <span>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>

#include "base/encoding.h"
#include "base/transaction.h"

namespace agentbox {
namespace {

constexpr uint16_t kSealKind = 13;
constexpr uint16_t kMessageKind = 14;
constexpr size_t kMaxTextBytes = size_t{16} << 20;
constexpr size_t kLongText = 65536;

size_t PaddedSize(size_t size) {
  const size_t step = std::max<size_t>(32, std::bit_ceil(size) / 8);
  return (size + step - 1) / step * step;
}

std::string LengthPrefix(size_t size) { return OrderedKey(size).substr(size < kLongText ? 6 : 2); }

// One half of HKDF with SHA-256: `data` is the salt to extract with, or the info to expand with.
absl::Status Hkdf(int mode, std::string_view key, std::string_view data, std::span<uint8_t> out) {
  const std::unique_ptr<EVP_KDF, void (*)(EVP_KDF*)> kdf(EVP_KDF_fetch(nullptr, "HKDF", nullptr),
                                                         EVP_KDF_free);
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(kdf.get()),
                                                                     EVP_KDF_CTX_free);
  const auto bytes = [](const char* name, std::string_view value) {
    return OSSL_PARAM_construct_octet_string(name, const_cast<char*>(value.data()), value.size());
  };
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string("digest", const_cast<char*>("SHA256"), 0),
      OSSL_PARAM_construct_int("mode", &mode), bytes("key", key),
      bytes(mode == EVP_KDF_HKDF_MODE_EXTRACT_ONLY ? "salt" : "info", data),
      OSSL_PARAM_construct_end()};
  return EVP_KDF_derive(context.get(), out.data(), out.size(), parameters.data()) == 1
             ? absl::OkStatus()
             : Unready("this machine's OpenSSL has no HKDF");
}

// For one message: ChaCha20's key and nonce, then the MAC's key.
class MessageKeys {
 public:
  explicit MessageKeys(std::string_view nonce) : nonce_(nonce) {}
  MessageKeys(const MessageKeys&) = delete;
  MessageKeys& operator=(const MessageKeys&) = delete;
  ~MessageKeys() { Wipe(bytes_.data(), bytes_.size()); }

  absl::Status Derive(const Hash& key) {
    return Hkdf(EVP_KDF_HKDF_MODE_EXPAND_ONLY, AsBytes(key), nonce_, bytes_);
  }

  absl::StatusOr<std::string> Cipher(std::string_view text) const {
    const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(EVP_CIPHER_CTX_new(),
                                                                             EVP_CIPHER_CTX_free);
    const std::string counter_and_nonce = Cat(std::string(4, '\0'), AsBytes(bytes_).substr(32, 12));
    std::string out(text.size(), '\0');
    int size = 0;
    if (!context ||
        EVP_EncryptInit(context.get(), EVP_chacha20(), bytes_.data(),
                        AsUnsigned(counter_and_nonce)) != 1 ||
        EVP_EncryptUpdate(context.get(), reinterpret_cast<uint8_t*>(out.data()), &size,
                          AsUnsigned(text), static_cast<int>(text.size())) != 1)
      return Unready("this machine's OpenSSL has no ChaCha20");
    return out;
  }

  Hash MacOf(std::string_view cipher) const {
    const std::string text = Cat(nonce_, cipher);
    Hash mac{};
    HMAC(EVP_sha256(), &bytes_[44], 32, AsUnsigned(text), text.size(), mac.data(), nullptr);
    return mac;
  }

 private:
  std::string_view nonce_;
  std::array<uint8_t, 76> bytes_{};
};

absl::StatusOr<NostrEvent> Enclose(const Identity& signer, const std::string& recipient,
                                   const NostrEvent& inner, NostrDraft draft) {
  ABX_LET(const Conversation conversation, Conversation::Between(signer, recipient));
  ABX_LET(draft.content, conversation.Encrypt(inner.ToJson().Canonical()));
  // Up to 18 hours early, so that its time says little.
  ABX_LET(const std::string random, RandomBytes(8));
  return NostrEvent::Sign(signer, draft, NowSeconds() - (FromOrderedKey(random) & 0xffff));
}

absl::StatusOr<NostrEvent> Inside(const Identity& recipient, const NostrEvent& outer) {
  ABX_LET(const Conversation conversation, Conversation::Between(recipient, outer.pubkey));
  ABX_LET(const std::string text, conversation.Decrypt(outer.content));
  return NostrEvent::Parse(text);
}

}  // namespace

std::string SecretBytes(const Identity& identity) {
  std::string nsec = identity.RevealSecret();
  Bech32 parsed = Bech32::Parse(nsec).value_or(Bech32());
  std::string bytes = parsed.Bytes().value_or("");
  Wipe(nsec);
  Wipe(parsed.groups);
  return bytes;
}

absl::StatusOr<Conversation> Conversation::Between(const Identity& own, std::string_view other) {
  ABX_LET(const PublicKey key, PublicKey::Parse(other));
  const std::string point = Cat('\2', AsBytes(key.bytes()));
  const auto only_x = [](uint8_t* out, const uint8_t* x, const uint8_t* /*y*/, void* /*data*/) {
    std::memcpy(out, x, 32);
    return 1;
  };
  std::string secret = SecretBytes(own);
  secp256k1_pubkey parsed;
  Hash shared{};
  const bool good = secret.size() == 32 &&
                    secp256k1_ec_pubkey_parse(secp256k1_context_static, &parsed, AsUnsigned(point),
                                              point.size()) == 1 &&
                    secp256k1_ecdh(secp256k1_context_static, shared.data(), &parsed,
                                   AsUnsigned(secret), only_x, nullptr) == 1;
  Conversation conversation(Hash{});
  const absl::Status derived =
      Hkdf(EVP_KDF_HKDF_MODE_EXTRACT_ONLY, AsBytes(shared), "nip44-v2", conversation.key_);
  Wipe(secret);
  Wipe(shared.data(), shared.size());
  if (!good) return Invalid("those keys share no secret");
  ABX_TRY(derived);
  return conversation;
}

absl::StatusOr<std::string> Conversation::Encrypt(std::string_view text, std::string nonce) const {
  if (text.empty() || text.size() > kMaxTextBytes) return Invalid("a message has 1 byte to 16 MiB");
  if (nonce.empty()) {
    ABX_LET(nonce, RandomBytes(32));
  }
  MessageKeys keys(nonce);
  ABX_TRY(keys.Derive(key_));
  ABX_LET(const std::string cipher,
          keys.Cipher(Cat(LengthPrefix(text.size()), text,
                          std::string(PaddedSize(text.size()) - text.size(), '\0'))));
  return ToBase64(Cat('\2', nonce, cipher, AsBytes(keys.MacOf(cipher))));
}

absl::StatusOr<std::string> Conversation::Decrypt(std::string_view payload) const {
  const std::string decoded =
      payload.size() > 2 * kMaxTextBytes ? "" : FromBase64(payload).value_or("");
  const std::string_view bytes = decoded;
  if (bytes.size() < 99 || bytes[0] != '\2') return Invalid("that is not NIP-44's version 2");
  MessageKeys keys(bytes.substr(1, 32));
  ABX_TRY(keys.Derive(key_));
  const std::string_view cipher = bytes.substr(33, bytes.size() - 65);
  if (CRYPTO_memcmp(keys.MacOf(cipher).data(), &bytes[bytes.size() - 32], 32) != 0)
    return Invalid("the message is for another key, or was altered");
  ABX_LET(const std::string padded, keys.Cipher(cipher));
  const size_t head = padded[0] == '\0' && padded[1] == '\0' ? 6 : 2;
  const size_t size = FromOrderedKey(std::string(8 - head, '\0') + padded.substr(0, head));
  if (size == 0 || LengthPrefix(size).size() != head || head + PaddedSize(size) != padded.size())
    return Invalid("the message's padding is wrong");
  return padded.substr(head, size);
}

absl::StatusOr<NostrEvent> WrapMessage(const Identity& sender, const PublicKey& recipient,
                                       const std::string& text) {
  const std::string to = recipient.hex();
  const NostrEvent message =
      NostrEvent::Unsigned(sender.public_key(), {kMessageKind, text, {{"p", to}}}, NowSeconds());
  ABX_LET(const NostrEvent seal, Enclose(sender, to, message, {kSealKind}));
  ABX_LET(const Identity once, Identity::Generate());
  return Enclose(once, to, seal, {kGiftWrapKind, "", {{"p", to}}});
}

absl::StatusOr<NostrEvent> UnwrapMessage(const Identity& recipient, const NostrEvent& wrap) {
  ABX_LET(const NostrEvent seal, Inside(recipient, wrap));
  ABX_TRY(seal.Verify());
  ABX_LET(NostrEvent message, Inside(recipient, seal));
  if (seal.kind != kSealKind || message.pubkey != seal.pubkey || message.id != message.ComputeId())
    return Invalid("the message is not from the key that sealed it");
  return message;
}

}  // namespace agentbox
