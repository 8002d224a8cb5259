#pragma once

// Whether one receipt is for exactly one change, and the keys that may sign. merge.h judges a range
// of commits. Safe on any thread.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/receipt.h"

namespace agentbox {

// Each member that is set must hold, and the run must have used no insecure mode.
struct Requirements {
  std::filesystem::path project =
      ".";                // Where the commits are, and where the checks must have run.
  std::string base = {};  // The commit that the run started from.
  std::string head = {};  // A commit whose tree is the one that was checked.
  bool passed = false;
  std::vector<std::string> checks = {};  // Commands that passed.
  // Lets a check count even if the patch changed its own script or recipe.
  bool allow_changed_checks = false;
};

// What a verified receipt does not show, in words; empty if it shows all that is required. NotFound
// for a commit that is not in the project.
AGENTBOX_EXPORT absl::StatusOr<std::vector<std::string>> UnmetRequirements(
    const Verification& receipt, const Requirements& required);

// A key that may sign receipts, as one line: a did:nostr from whatever PublicKey::Parse takes, or
// an SSH key from that of a .pub file or from PEM. InvalidArgument unless it is P-256 or Ed25519.
AGENTBOX_EXPORT absl::StatusOr<std::string> ParseSigner(std::string_view text);

// The same for each key in a list, with "#" for comments. It may be git's allowed_signers. Keys of
// other kinds are passed over. InvalidArgument for a line that is no key, or a list without any.
AGENTBOX_EXPORT absl::StatusOr<std::vector<std::string>> ParseSigners(std::string_view text);

}  // namespace agentbox
