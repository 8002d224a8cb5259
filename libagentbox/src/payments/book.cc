// Keys: "p" and a key, its purchase; "u" and a key, while that is pending; "b" and a day, what it
// has spent; "h" and a payment hash, the key that has it.

#include "payments/book.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/thread.h"

namespace agentbox {

void Fields(auto& field, Like<Payment> auto& payment) {
  field("key", payment.key);
  field("origin", payment.origin);
  field("scheme", payment.scheme);
  field("sats", payment.sats);
  field("outcome", payment.outcome);
  field("reason", payment.reason, Treat::kTextOrNull);
  field("time", payment.time);
  field("receipt", payment.receipt);
  field("activity", payment.activity);
  field("commit", payment.commit, Treat::kTextOrNull);
  field("anchor", payment.anchor, Treat::kTextOrNull);
}

namespace {

std::string DayKey(const std::string& time) { return 'b' + time.substr(0, 10); }

Purchase Decoded(std::string_view text) {
  const Json record = Json::ParseOrNull(text);
  return {FromJson<Payment>(record), FromJson<PurchaseState>(record)};
}

std::string Encoded(const Purchase& purchase) {
  Json record = ToJson<Payment>(purchase);
  const Json state = ToJson<PurchaseState>(purchase);
  for (const auto& [name, value] : state.members()) record.Set(name, value);
  return record.Canonical();
}

// Returns the day's new total.
uint64_t Count(Transaction& txn, const Purchase& purchase, bool add) {
  const std::string day = DayKey(purchase.time);
  const uint64_t before = txn.Number(day);
  if (!purchase.is_spent()) return before;
  const uint64_t sats = purchase.sats + purchase.fees;
  const uint64_t total = add ? before + sats : before - std::min(before, sats);
  txn.Put(day, OrderedKey(total));
  if (purchase.payment_hash.empty()) return total;
  if (add) txn.Put('h' + purchase.payment_hash, purchase.key);
  if (!add) txn.Erase('h' + purchase.payment_hash);
  return total;
}

absl::StatusOr<UniqueFd> LockPurchase(const fs::path& directory, const std::string& key, int how) {
  ABX_LET(UniqueFd file, OpenFile(directory / "purchases.lock", O_WRONLY | O_CREAT));
  // One byte of one file for each, so that no lock files pile up.
  const auto place = static_cast<off_t>(FromOrderedKey(AsBytes(Sha256::Of(key)).substr(0, 8)) >> 2);
  flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
  if (fcntl(file.get(), how, &range) == 0) return file;
  if (errno == EAGAIN || errno == EACCES) return UniqueFd();
  return Errno("lock a purchase");
}

}  // namespace

std::string Payment::ToJson() const { return agentbox::ToJson(*this).Canonical(); }

absl::StatusOr<Book> Book::Open(const fs::path& directory) {
  ABX_LET(auto database, Database::Open(directory, "1"));
  return Book(directory, std::move(database));
}

absl::StatusOr<UniqueFd> Book::TryLock(const std::string& key) const {
  return LockPurchase(directory_, key, F_OFD_SETLK);
}

absl::StatusOr<UniqueFd> Book::Lock(const std::string& key, const Deadline& deadline) const {
  ABX_TRY(deadline.Check());
  return Abandonable<UniqueFd>(std::bind_front(LockPurchase, directory_, key, F_OFD_SETLKW),
                               deadline);
}

absl::StatusOr<Purchase> Book::Get(const std::string& key) const {
  return database_->Query<Purchase>([&](Transaction& txn) -> absl::StatusOr<Purchase> {
    const std::optional<std::string_view> text = txn.Get('p' + key);
    Purchase purchase = Decoded(text.value_or(""));
    if (text && purchase.outcome.empty())
      return Damaged("the record of payment ", key, " is damaged");
    return purchase;
  });
}

absl::StatusOr<std::vector<Purchase>> Book::All() const {
  return database_->Query<std::vector<Purchase>>([](Transaction& txn) {
    std::vector<Purchase> all;
    for (const std::string& key : txn.Keys("p"))
      all.push_back(Decoded(txn.Get('p' + key).value_or("")));
    std::ranges::sort(all, {}, &Payment::time);
    return all;
  });
}

absl::StatusOr<Strings> Book::PendingKeys() const {
  return database_->Query<Strings>([](Transaction& txn) { return txn.Keys("u"); });
}

absl::StatusOr<uint64_t> Book::SpentOn(const std::string& time) const {
  return database_->Query<uint64_t>([&](Transaction& txn) { return txn.Number(DayKey(time)); });
}

absl::Status Book::Put(const Purchase& purchase, std::optional<uint64_t> budget) const {
  return database_->Write([&](Transaction& txn) {
    Count(txn, Decoded(txn.Get('p' + purchase.key).value_or("")), /*add=*/false);
    if (budget && txn.Get('h' + purchase.payment_hash))
      return absl::AlreadyExistsError("invoice-already-paid");
    const uint64_t total = Count(txn, purchase, /*add=*/true);
    if (budget && total > *budget) return absl::ResourceExhaustedError("daily-budget-exceeded");
    txn.Put('p' + purchase.key, Encoded(purchase));
    txn.Erase('u' + purchase.key);
    if (purchase.outcome == "pending") txn.Put('u' + purchase.key, "1");
    return absl::OkStatus();
  });
}

}  // namespace agentbox
