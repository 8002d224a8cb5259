#pragma once

// NIP-44, version 2, and the gift wraps of NIP-17 that are made with it.

#include "base/crypto.h"
#include "nostr/event.h"

namespace agentbox {

// The key's 32 bytes, which the caller wipes.
std::string SecretBytes(const Identity& identity);

// What two keys share. It is wiped when it goes.
class Conversation {
 public:
  static absl::StatusOr<Conversation> Between(const Identity& own, std::string_view other);
  explicit Conversation(const Hash& key) : key_(key) {}
  Conversation(const Conversation&) = default;
  Conversation& operator=(const Conversation&) = default;
  ~Conversation() { Wipe(key_.data(), key_.size()); }

  // `nonce` is 32 bytes, and by default random.
  absl::StatusOr<std::string> Encrypt(std::string_view text, std::string nonce = {}) const;
  absl::StatusOr<std::string> Decrypt(std::string_view payload) const;
  const Hash& key() const { return key_; }

 private:
  Hash key_;
};

// It shows only its recipient.
absl::StatusOr<NostrEvent> WrapMessage(const Identity& sender, const PublicKey& recipient,
                                       const std::string& text);
// The message inside, whose author has been proven.
absl::StatusOr<NostrEvent> UnwrapMessage(const Identity& recipient, const NostrEvent& wrap);

}  // namespace agentbox
