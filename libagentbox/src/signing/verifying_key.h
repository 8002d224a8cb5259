#pragma once

#include "agentbox/identity.h"
#include "base/common.h"

struct evp_pkey_st;

namespace agentbox {

using OpenSslKey = std::shared_ptr<evp_pkey_st>;

// A public key that may sign an envelope: a did:nostr, or an ordinary P-256 or Ed25519 key.
class VerifyingKey {
 public:
  // Takes what PublicKey::Parse does, a line of an SSH .pub file, or PEM. Unimplemented for a sound
  // key of another kind, and InvalidArgument otherwise.
  static absl::StatusOr<VerifyingKey> Parse(std::string_view text);
  static absl::StatusOr<std::vector<VerifyingKey>> ParseAll(const Strings& texts);
  static absl::StatusOr<VerifyingKey> FromSshBlob(std::string_view blob);
  static absl::StatusOr<VerifyingKey> Of(const OpenSslKey& key);
  explicit VerifyingKey(const PublicKey& key) : nostr_(key), id_(key.did()) {}

  // Its `keyid` in an envelope: the DID, or SSH's fingerprint, which is what cosign looks for.
  const std::string& id() const { return id_; }
  // One line that Parse takes.
  std::string ToString() const;
  // Empty for a did:nostr.
  const std::string& ssh_blob() const { return blob_; }

  // BIP-340 or ECDSA in DER over the SHA-256 of `message`, or Ed25519 over all of it.
  bool Verifies(std::string_view message, std::string_view signature) const;

 private:
  VerifyingKey(OpenSslKey key, std::string_view blob);

  std::optional<PublicKey> nostr_;
  OpenSslKey key_;
  std::string blob_;
  std::string id_;
};

// A P-256 key from its public point, and its secret if that is given. Null if they are no key.
OpenSslKey P256Key(std::string_view point, std::string_view secret = {});

}  // namespace agentbox
