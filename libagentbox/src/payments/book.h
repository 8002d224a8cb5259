#pragma once

// What we have paid or tried to, and how much of each day's budget that has taken.

#include "agentbox/payments.h"
#include "base/database.h"
#include "record/fields.h"

namespace agentbox {

// What it takes to go on with a payment.
struct PurchaseState {
  std::string request;  // A digest of what was asked for.
  std::string run;
  Json offer;
  std::string payment_hash;  // Of an invoice.
  uint64_t fees = 0;
  uint64_t sent = 0;   // When money was last asked to move, in Unix seconds.
  uint64_t marks = 0;  // How many the trail had once its receipt was in the pod.
  ABX_FIELDS(request, run, offer, payment_hash, fees, sent, marks)
};

struct Purchase : Payment, PurchaseState {
  // Whether it counts against the budget.
  bool is_spent() const { return outcome == "paid" || outcome == "pending"; }
};

// A handle. Threads and processes may share a book.
class Book {
 public:
  static absl::StatusOr<Book> Open(const fs::path& directory);

  // The right to work on that purchase, for as long as the descriptor lives. It is not valid if
  // another has it.
  absl::StatusOr<UniqueFd> TryLock(const std::string& key) const;
  absl::StatusOr<UniqueFd> Lock(const std::string& key, const Deadline& deadline) const;
  // Its outcome is empty if there is none.
  absl::StatusOr<Purchase> Get(const std::string& key) const;
  absl::StatusOr<std::vector<Purchase>> All() const;
  absl::StatusOr<Strings> PendingKeys() const;
  absl::StatusOr<uint64_t> SpentOn(const std::string& time) const;
  // Stores it and moves its day's total to match. With a `budget`, ResourceExhausted if that would
  // be passed, and AlreadyExists if another purchase has its invoice.
  absl::Status Put(const Purchase& purchase, std::optional<uint64_t> budget = {}) const;

 private:
  Book(fs::path directory, std::shared_ptr<Database> database)
      : directory_(std::move(directory)), database_(std::move(database)) {}

  fs::path directory_;
  std::shared_ptr<Database> database_;
};

}  // namespace agentbox
