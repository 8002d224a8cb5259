#pragma once

// How one namespace's memories lie in the database. SPACE and ID are five bytes each, from one
// counter that never goes back.
//   "n" NAME                 its SPACE and totals
//   "k" SPACE KEY            the ID
//   "r" SPACE ID             time, URN, key and value
//   "v" SPACE ID             the vector
//   "w" SPACE TERM 0 ID      how often the term comes in it, and how many terms it has

#include "agentbox/memory.h"
#include "base/transaction.h"

namespace agentbox {

// Valid while its transaction is.
class MemoryTable {
 public:
  using Match = std::pair<float, uint64_t>;  // Score and ID.

  struct Totals {
    uint64_t space = 0;  // 0 until it has had a memory.
    uint64_t records = 0;
    uint64_t terms = 0;
    uint64_t vectors = 0;
    uint64_t dimensions = 0;
    uint64_t unindexed = 0;  // Vectors stored since the index last took any in.
    uint64_t terms_version = 0;
  };

  MemoryTable(Transaction& txn, std::string_view name);

  Totals& totals() { return totals_; }
  // Must follow any change.
  void SaveTotals();

  // Whether its text index holds another release's terms. Rank then reads every memory.
  bool outdated() const;
  // Rebuilds such an index. Must come before any change.
  void Update();

  absl::Status Put(const MemoryRecord& record);
  bool Erase(std::string_view key);

  std::optional<MemoryRecord> Find(std::string_view key);
  std::optional<MemoryRecord> At(uint64_t id);
  bool HasVector(uint64_t id);
  Strings Keys() { return txn_.Keys(Prefix('k')); }
  // Each vector from that ID on, as bytes.
  void VisitVectors(uint64_t first, const std::function<void(uint64_t, std::string_view)>& visit);
  // Every memory that has a word of `text`, with its BM25 score.
  std::vector<Match> Rank(std::string_view text);

 private:
  std::string Prefix(char kind) const;
  uint64_t NewId();
  void IndexTerms(const MemoryRecord& record, std::string_view id);

  Transaction& txn_;
  std::string name_;
  Totals totals_;
};

// The error for a vector that does not fit its namespace.
absl::Status WrongLength(std::string_view space, size_t given, size_t wanted);

}  // namespace agentbox
