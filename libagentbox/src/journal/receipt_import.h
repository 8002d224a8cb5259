#pragma once

#include "agentbox/receipt.h"
#include "base/files.h"
#include "journal/journal_impl.h"

namespace agentbox {

// Adds another key's sealed stream byte for byte, whole or not at all. `verified` is the verdict on
// `receipt`, which discloses all its events.
absl::Status ImportStream(Journal::Impl& journal, const fs::path& receipt,
                          const Verification& verified);

}  // namespace agentbox
