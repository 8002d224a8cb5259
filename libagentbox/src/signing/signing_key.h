#pragma once

#include "base/files.h"
#include "signing/verifying_key.h"

namespace agentbox {

// A P-256 or Ed25519 key that signs here, or in the user's ssh-agent.
class SigningKey {
 public:
  // `file` has a private key in PEM or in OpenSSH's format. With a public key, or an SSH key that
  // has a passphrase, the agent signs.
  static absl::StatusOr<SigningKey> Load(const fs::path& file);
  static absl::StatusOr<SigningKey> Parse(std::string_view text);

  const VerifyingKey& public_key() const { return public_; }
  // What VerifyingKey::Verifies takes.
  absl::StatusOr<std::string> Sign(std::string_view message) const;

 private:
  SigningKey(VerifyingKey key, OpenSslKey secret)
      : public_(std::move(key)), secret_(std::move(secret)) {}

  static absl::StatusOr<SigningKey> FromOpenSsh(std::string_view bytes);
  absl::StatusOr<std::string> SignHere(std::string_view message) const;
  absl::StatusOr<std::string> SignInAgent(std::string_view message) const;

  VerifyingKey public_;
  OpenSslKey secret_;  // Null if the agent has it.
};

}  // namespace agentbox
