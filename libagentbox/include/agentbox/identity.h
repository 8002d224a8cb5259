#pragma once

// One BIP-340 key names its holder (did:nostr) and signs the journal and receipts. Both classes are
// immutable values: cheap to copy and safe on any thread.

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

class AGENTBOX_EXPORT PublicKey {
 public:
  // Accepts "did:nostr:HEX", 64 hex digits, an npub or a Multikey ("fe70102HEX"), in either case
  // and with space around. InvalidArgument otherwise, and for a point that is not on the curve.
  static absl::StatusOr<PublicKey> Parse(std::string_view text);

  std::string hex() const;
  std::string did() const;
  std::string npub() const;
  std::string multikey() const;
  const std::array<uint8_t, 32>& bytes() const { return bytes_; }

  // The DID document, as JSON.
  std::string DidDocument() const;

  // OK if `signature` is this key's 64-byte signature of `message`, else Unauthenticated.
  absl::Status Verify(std::string_view message, std::string_view signature) const;

  bool operator==(const PublicKey& other) const = default;

 private:
  friend class Identity;
  explicit PublicKey(const std::array<uint8_t, 32>& bytes) : bytes_(bytes) {}

  std::array<uint8_t, 32> bytes_;
};

// Copies share the secret, which is wiped when the last one goes. No error message quotes it.
class AGENTBOX_EXPORT Identity {
 public:
  static absl::StatusOr<Identity> Generate();

  // Accepts an nsec or 64 hex digits, with space around. InvalidArgument otherwise.
  static absl::StatusOr<Identity> FromSecret(std::string_view text);

  // Reads a file that holds what FromSecret accepts.
  static absl::StatusOr<Identity> Load(const std::filesystem::path& file);

  // As Load, but makes the key if the file is missing, and refuses a file that others can read.
  // Processes that race all get the same key.
  static absl::StatusOr<Identity> LoadOrCreate(const std::filesystem::path& file);

  // Writes a new file with mode 0600. AlreadyExists if the path is taken.
  absl::Status Save(const std::filesystem::path& file) const;

  const PublicKey& public_key() const { return public_key_; }
  std::string did() const { return public_key_.did(); }

  // A 64-byte signature. `message` may have any length; it is not hashed first.
  absl::StatusOr<std::string> Sign(std::string_view message) const;
  // As Sign, with the caller's auxiliary randomness, which makes the result repeatable.
  absl::StatusOr<std::string> Sign(std::string_view message,
                                   const std::array<uint8_t, 32>& auxiliary) const;

  // The secret key as an nsec. This is the only way to get it.
  std::string RevealSecret() const;

 private:
  struct AGENTBOX_HIDDEN Secret;
  Identity(std::shared_ptr<const Secret> secret, const PublicKey& public_key);
  static absl::StatusOr<Identity> FromBytes(std::string& bytes);

  std::shared_ptr<const Secret> secret_;
  PublicKey public_key_;
};

}  // namespace agentbox
