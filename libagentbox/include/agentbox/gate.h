#pragma once

// The merge check: whether a receipt lets a change be merged. Safe on any thread.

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

// The did:nostr of each key in a list of them: one at the start of a line, with "#" for comments.
// InvalidArgument for a line that is no key, or a list without any.
AGENTBOX_EXPORT absl::StatusOr<std::vector<std::string>> ParseSigners(std::string_view text);

}  // namespace agentbox
