#pragma once

// How streams lie in the database:
//   "s" NAME            the stream's StreamState
//   "n"                 how many streams there are
//   "e" ID SEQ          an event
//   "t" ID LEVEL INDEX  the root of a perfect subtree; low ones are recomputed instead
//   "p" ID              for a pruned stream, the proof of its seal
//   "u" NAME ID SEQ     nothing: that event is about that name
//   "c" NAME            how far a sink has been fed
//   "~"                 how often the file has been scrubbed

#include "agentbox/journal.h"
#include "base/database.h"
#include "journal/merkle.h"

namespace agentbox {

struct StreamState {
  StreamInfo Info() const {
    return {.name = name,
            .size = tree.size,
            .sealed = sealed,
            .pruned = pruned,
            .checkpoint = checkpoint};
  }

  std::string name;
  uint64_t id = 0;  // Counts up in the order that streams started.
  bool sealed = false;
  bool pruned = false;
  Hash head{};
  Frontier tree;
  std::string checkpoint;
};

// NotFound if there is no such stream.
absl::StatusOr<StreamState> LoadStream(Transaction& txn, std::string_view name);
absl::StatusOr<StreamState> LoadOrStartStream(Transaction& txn, std::string_view name);
absl::StatusOr<std::vector<StreamState>> LoadStreams(Transaction& txn);
void SaveStream(Transaction& txn, const StreamState& stream);

// Stores `json` as the stream's next event and advances `stream`.
void AddEvent(Transaction& txn, StreamState& stream, std::string_view json);

void NameNextEvent(Transaction& txn, const StreamState& stream, std::string_view name);
// Visits each name that starts with `prefix`, with each of its events in order.
void VisitNamed(Transaction& txn, std::string_view prefix, const Transaction::Visitor& visit);

// Visits events from `first` up to the stream's size, until `visit` returns false. Each transaction
// covers only a batch, and `visit` runs outside it.
absl::Status VisitEvents(Database& database, const StreamState& stream, uint64_t first,
                         const std::function<bool(std::string_view)>& visit);

// Removes all of a sealed stream's events but the last, in transactions of bounded size.
absl::Status PruneStream(Database& database, std::string_view name);
// Does the rest of each PruneStream that was cut short.
absl::Status FinishPruning(Database& database);
std::vector<Hash> SealProof(Transaction& txn, const StreamState& stream);

// Valid while `txn` is.
NodeSource StoredNodes(Transaction& txn, const StreamState& stream);

}  // namespace agentbox
