#pragma once

// Checking the record as a whole.

#include "agentbox/credential.h"
#include "agentbox/journal.h"
#include "project/run_store.h"

namespace agentbox {

// The keys that this state directory has signed with.
std::vector<PublicKey> ExpectedSigners(const State& state, const Journal& journal);
absl::StatusOr<bool> IsRevoked(const Journal& journal, const Credential& credential);

// As Runs::VerifyChain.
absl::StatusOr<std::vector<Verification>> VerifyRecord(const RunStore& runs, const State& state,
                                                       const Journal& journal,
                                                       std::string_view only = {},
                                                       std::string_view signer = {});
// As Runs::VerifySince.
absl::StatusOr<Verification> VerifySince(const State& state, const Journal& journal,
                                         std::string_view checkpoint, std::string_view signer = {});

}  // namespace agentbox
