#pragma once

// The in-toto statement of a run's receipt, beyond its summary.

#include "agentbox/result.h"
#include "base/json.h"

namespace agentbox {

// What a receipt with this patch attests to, besides the journal.
Json::Array SubjectsFor(const PatchSummary& patch);
// The digest of a verified receipt's subject "journal".
std::string JournalDigestIn(const Verification& receipt);
// The checkpoint that it covers, as a signed note.
std::string CheckpointIn(const Verification& receipt);
// The run that an opened envelope's statement is about.
std::string RunIn(const Json& statement);
// The mandate under which it was signed; null if there is none.
Json MandateIn(const Json& statement);

}  // namespace agentbox
