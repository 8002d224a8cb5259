#pragma once

// W3C Verifiable Credentials with a bip340-jcs-2025 proof, and mandates: credentials that let
// another key act for their issuer. Immutable values, safe on any thread.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/identity.h"

namespace agentbox {

struct CredentialRequest {
  std::string type = {};      // Added to "VerifiableCredential". Letters and digits.
  std::string claims = "{}";  // The credentialSubject, a JSON object.
  std::optional<absl::Duration> valid_for = {};
};

struct MandateRequest {
  std::string holder = {};  // A public key.
  // Each is SLOT:read or SLOT:write. ":NAMESPACE" narrows one for memory, and ":/PATH/" for pods.
  // "receipts" lets the holder sign receipts for the issuer.
  std::vector<std::string> actions = {};
  std::optional<absl::Duration> valid_for = {};
  std::string run = {};  // If set, the mandate ends with that run.
};

class AGENTBOX_EXPORT Credential {
 public:
  static constexpr size_t kMaxBytes = size_t{256} << 10;

  // These two neither redact nor record; Credentials does both.
  static absl::StatusOr<Credential> Issue(const Identity& issuer, const CredentialRequest& request);
  static absl::StatusOr<Credential> Issue(const Identity& issuer, const MandateRequest& request);

  // Checks the proof, offline, against the did:nostr or did:key that it names. DataLoss if it does
  // not hold; InvalidArgument if this is no credential.
  static absl::StatusOr<Credential> Parse(std::string_view json);

  // PermissionDenied unless the signer is the issuer and `time` is within the credential's term.
  absl::Status CheckAt(absl::Time time) const;

  const std::string& json() const { return json_; }  // Canonical.
  const std::string& id() const { return id_; }
  const PublicKey& signer() const { return signer_; }

 private:
  Credential(std::string json, std::string id, const PublicKey& signer)
      : json_(std::move(json)), id_(std::move(id)), signer_(signer) {}

  std::string json_;
  std::string id_;
  PublicKey signer_;
};

// Someone other than the owner who uses the slots, as each run's agent does.
struct Actor {
  Identity identity;
  Credential mandate;
  std::vector<std::string> secrets = {};  // Hidden in whatever it writes.
};

}  // namespace agentbox
