#include "nostr/encryption.h"

#include <secp256k1_ecdh.h>

#include <bit>
#include <cstring>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/database.h"
#include "base/encoding.h"
#include "base/error.h"

namespace agentbox {
namespace {

constexpr uint16_t kSealKind = 13;
constexpr uint16_t kMessageKind = 14;
constexpr size_t kMaxTextBytes = size_t{16} << 20;
constexpr size_t kLongText = 65536;

Hash Mac(std::string_view key, std::string_view text) {
  Hash mac{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), AsUnsigned(text), text.size(),
       mac.data(), nullptr);
  return mac;
}

size_t PaddedSize(size_t size) {
  const size_t step = std::max<size_t>(32, std::bit_ceil(size) / 8);
  return (size + step - 1) / step * step;
}

std::string LengthPrefix(size_t size) { return OrderedKey(size).substr(size < kLongText ? 6 : 2); }

// HKDF's expansion for one message: ChaCha20's key and nonce, then the MAC's key.
class MessageKeys {
 public:
  MessageKeys(const Hash& key, std::string_view nonce) : nonce_(nonce) {
    Hash block{};
    bytes_.reserve(96);
    for (char round = 1; round <= 3; ++round) {
      block = Mac(AsBytes(key), Cat(round == 1 ? "" : AsBytes(block), nonce, round));
      bytes_ += AsBytes(block);
    }
  }
  MessageKeys(const MessageKeys&) = delete;
  MessageKeys& operator=(const MessageKeys&) = delete;
  ~MessageKeys() { Wipe(bytes_); }

  absl::StatusOr<std::string> Cipher(std::string_view text) const {
    const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context(EVP_CIPHER_CTX_new(),
                                                                             EVP_CIPHER_CTX_free);
    const std::string counter_and_nonce = std::string(4, '\0') + bytes_.substr(32, 12);
    std::string out(text.size(), '\0');
    int size = 0;
    if (!context ||
        EVP_EncryptInit(context.get(), EVP_chacha20(), AsUnsigned(bytes_),
                        AsUnsigned(counter_and_nonce)) != 1 ||
        EVP_EncryptUpdate(context.get(), reinterpret_cast<uint8_t*>(out.data()), &size,
                          AsUnsigned(text), static_cast<int>(text.size())) != 1)
      return Unready("this machine's OpenSSL has no ChaCha20");
    return out;
  }

  Hash MacOf(std::string_view cipher) const {
    return Mac(std::string_view(bytes_).substr(44, 32), Cat(nonce_, cipher));
  }

 private:
  std::string_view nonce_;
  std::string bytes_;
};

absl::StatusOr<NostrEvent> Enclose(const Identity& signer, const std::string& recipient,
                                   const NostrEvent& inner, NostrDraft draft) {
  ABX_ASSIGN_OR_RETURN(const Conversation conversation, Conversation::Between(signer, recipient));
  ABX_ASSIGN_OR_RETURN(draft.content, conversation.Encrypt(inner.ToJson().Canonical()));
  // Up to 18 hours early, so that its time says little.
  ABX_ASSIGN_OR_RETURN(const std::string random, RandomBytes(8));
  return NostrEvent::Sign(signer, draft, NowSeconds() - (FromOrderedKey(random) & 0xffff));
}

absl::StatusOr<NostrEvent> Inside(const Identity& recipient, const NostrEvent& outer) {
  ABX_ASSIGN_OR_RETURN(const Conversation conversation,
                       Conversation::Between(recipient, outer.pubkey));
  ABX_ASSIGN_OR_RETURN(const std::string text, conversation.Decrypt(outer.content));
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
  ABX_ASSIGN_OR_RETURN(const PublicKey key, PublicKey::Parse(other));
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
  Conversation conversation(Mac("nip44-v2", AsBytes(shared)));
  Wipe(secret);
  Wipe(shared.data(), shared.size());
  if (!good) return Invalid("those keys share no secret");
  return conversation;
}

absl::StatusOr<std::string> Conversation::Encrypt(std::string_view text, std::string nonce) const {
  if (text.empty() || text.size() > kMaxTextBytes) return Invalid("a message has 1 byte to 16 MiB");
  if (nonce.empty()) {
    ABX_ASSIGN_OR_RETURN(nonce, RandomBytes(32));
  }
  const MessageKeys keys(key_, nonce);
  ABX_ASSIGN_OR_RETURN(const std::string cipher,
                       keys.Cipher(Cat(LengthPrefix(text.size()), text,
                                       std::string(PaddedSize(text.size()) - text.size(), '\0'))));
  return ToBase64(Cat('\2', nonce, cipher, AsBytes(keys.MacOf(cipher))));
}

absl::StatusOr<std::string> Conversation::Decrypt(std::string_view payload) const {
  const std::string decoded =
      payload.size() > 2 * kMaxTextBytes ? "" : FromBase64(payload).value_or("");
  const std::string_view bytes = decoded;
  if (bytes.size() < 99 || bytes[0] != '\2') return Invalid("that is not NIP-44's version 2");
  const MessageKeys keys(key_, bytes.substr(1, 32));
  const std::string_view cipher = bytes.substr(33, bytes.size() - 65);
  if (CRYPTO_memcmp(keys.MacOf(cipher).data(), &bytes[bytes.size() - 32], 32) != 0)
    return Invalid("the message is for another key, or was altered");
  ABX_ASSIGN_OR_RETURN(const std::string padded, keys.Cipher(cipher));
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
  ABX_ASSIGN_OR_RETURN(const NostrEvent seal, Enclose(sender, to, message, {kSealKind}));
  ABX_ASSIGN_OR_RETURN(const Identity once, Identity::Generate());
  return Enclose(once, to, seal, {kGiftWrapKind, "", {{"p", to}}});
}

absl::StatusOr<NostrEvent> UnwrapMessage(const Identity& recipient, const NostrEvent& wrap) {
  ABX_ASSIGN_OR_RETURN(const NostrEvent seal, Inside(recipient, wrap));
  ABX_RETURN_IF_ERROR(seal.Verify());
  ABX_ASSIGN_OR_RETURN(NostrEvent message, Inside(recipient, seal));
  if (seal.kind != kSealKind || message.pubkey != seal.pubkey || message.id != message.ComputeId())
    return Invalid("the message is not from the key that sealed it");
  return message;
}

}  // namespace agentbox
