#pragma once

// Checks a receipt offline, with no state directory, key or network. Safe on any thread.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

enum class Verdict {
  kTrusted,      // Whole, sealed, and signed by the expected key.
  kIntact,       // Whole and sealed, but no key was expected, so anyone could have made it.
  kUnsealed,     // Whole as far as it goes, but the record was never closed.
  kWrongSigner,  // Whole, but signed by another key.
  kAltered,      // Not what was signed.
};

// "trusted", "intact", "unsealed", "wrong_signer" or "altered".
AGENTBOX_EXPORT std::string_view VerdictName(Verdict verdict);

struct AGENTBOX_EXPORT Verification {
  Verdict verdict = Verdict::kAltered;
  std::string reason;  // Why the verdict is not kTrusted.
  std::optional<uint64_t> first_bad_event;

  // The rest is set only where the verdict is not kAltered.
  std::string stream;
  std::string signer;  // A did:nostr.
  std::string issuer;  // Who gave the signer a mandate for this receipt, if anyone did.
  uint64_t events = 0;
  uint64_t disclosed = 0;
  bool has_patch = false;     // The receipt embeds one.
  std::string statement;      // The in-toto Statement of a receipt, as JSON.
  bool has_messages = false;  // The receipt embeds those of its steps.
  // The other keys whose signatures hold: each did:nostr, and the fingerprint of each expected key.
  std::vector<std::string> cosigners = {};

  bool ok() const { return verdict == Verdict::kTrusted || verdict == Verdict::kIntact; }
  std::string ToJson() const;
};

struct VerifyOptions {
  // The key that must have signed, in any form that ParseSigner takes, or have given
  // the signer a mandate for receipts. Empty accepts any.
  std::string signer = {};
  std::vector<std::string> signers = {};  // More keys, any of which will do.
  // An embedded patch is written to this file. It counts only if the verdict is good.
  std::filesystem::path save_patch = {};
  // The same for embedded messages, and for each event that is disclosed.
  std::filesystem::path save_messages = {};
  std::function<void(std::string_view json)> on_event = {};
};

// A bad receipt is a verdict, even one that is not JSON. A Status means that the signer is not a
// key or the file cannot be read. Layout does not matter: a receipt may be reformatted or
// re-encoded.
AGENTBOX_EXPORT absl::StatusOr<Verification> VerifyReceipt(std::string_view receipt,
                                                           const VerifyOptions& options = {});
// Streams the file, so memory does not grow with its size.
AGENTBOX_EXPORT absl::StatusOr<Verification> VerifyReceiptFile(const std::filesystem::path& file,
                                                               const VerifyOptions& options = {});

}  // namespace agentbox
