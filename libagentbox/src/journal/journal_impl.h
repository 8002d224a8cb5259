#pragma once

#include "agentbox/journal.h"
#include "base/database.h"
#include "journal/committer.h"
#include "journal/store.h"

namespace agentbox {

// The stream for all that is not one run's. It lists each run's start and seal too, so that a run
// that is removed shows.
inline constexpr std::string_view kMainStream = "main";

class Journal::Impl {
 public:
  Impl(std::shared_ptr<Database> database, const Identity& identity)
      : database_(database), identity_(identity), committer_(std::move(database), identity) {}

  absl::StatusOr<StreamState> Load(std::string_view stream) const;
  Verification Verify(const StreamState& stream, const std::vector<PublicKey>& signers) const;
  // The committed events that were filed under a name that starts with `prefix`, with that name.
  absl::StatusOr<std::vector<std::pair<std::string, Event>>> Named(std::string_view prefix) const;
  // Overwrites what the file still holds of pruned events, also of those that an earlier process
  // pruned. It reads the whole file, and writers wait meanwhile. Unavailable if another process
  // goes on reading those events' pages for a minute; the next call then does the work.
  absl::Status Scrub();

  Database& database() const { return *database_; }
  const Identity& identity() const { return identity_; }
  Committer& committer() { return committer_; }

 private:
  std::shared_ptr<Database> database_;
  Identity identity_;
  Committer committer_;
};

// The rest of the library's way in, for what hosts do not need.
class JournalAccess {
 public:
  // As Journal::Open, but a journal that is missing and cannot be made reads as empty.
  static absl::StatusOr<Journal> Open(const fs::path& directory, const Identity& identity);
  static Journal::Impl& Of(const Journal& journal) { return *journal.impl_; }
};

}  // namespace agentbox
