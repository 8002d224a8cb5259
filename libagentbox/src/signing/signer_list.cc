// Keys as people list them.

#include "agentbox/gate.h"
#include "base/unicode.h"
#include "signing/verifying_key.h"

namespace agentbox {
namespace {

// In git's allowed_signers and in authorized_keys, other words come before an SSH key.
absl::StatusOr<VerifyingKey> KeyOnLine(std::string_view line) {
  const std::string spaced = ReplaceAll(line, "\t", " ");
  const size_t blob = spaced.find(" AAAA");
  if (blob == std::string::npos) return VerifyingKey::Parse(spaced.substr(0, spaced.find(' ')));
  const size_t kind = Trim(spaced.substr(0, blob)).rfind(' ') + 1;
  const std::string options = Lower(spaced.substr(0, kind));
  for (const char* option : {"valid-before", "valid-after", "expiry-time", "cert-authority"}) {
    if (Contains(options, option))
      return Invalid(option,
                     " is not read here; list the key in a merge policy, which has `expires`");
  }
  return VerifyingKey::Parse(spaced.substr(kind));
}

}  // namespace

absl::StatusOr<std::string> ParseSigner(std::string_view text) {
  const absl::StatusOr<VerifyingKey> key = VerifyingKey::Parse(text);
  if (!key.ok()) return Invalid(key.status().message());
  return key->ToString();
}

absl::StatusOr<Strings> ParseSigners(std::string_view text) {
  Strings signers;
  const std::string decoded = DecodeText(text);
  std::string pem;
  size_t number = 0;
  for (std::string_view line : Split(decoded, '\n')) {
    ++number;
    line = Trim(line.substr(0, line.find('#')));
    if (!pem.empty() || line.starts_with("-----BEGIN")) Append(pem, line, '\n');
    if (pem.empty() ? line.empty() : !line.starts_with("-----END")) continue;
    const absl::StatusOr<VerifyingKey> key =
        pem.empty() ? KeyOnLine(line) : VerifyingKey::Parse(std::exchange(pem, {}));
    // A team's list may have RSA keys, which sign no receipt.
    if (absl::IsUnimplemented(key.status())) continue;
    if (!key.ok()) return Explain(Cat("line ", number, " of the signers"), key.status());
    signers.push_back(key->ToString());
  }
  if (!pem.empty()) return Invalid("the last key of the signers has no END line");
  if (signers.empty())
    return Invalid(
        "the list of signers is empty, or has only other kinds of key; put one did:nostr, Ed25519 "
        "or P-256 key on each line");
  return signers;
}

}  // namespace agentbox
