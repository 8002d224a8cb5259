// Keys: "p" and a key, its purchase; "u" and a key, while that is pending; "b" and a day, what it
// has spent; "h" and a payment hash, the key that has it.

#include "payments/book.h"

#include <fcntl.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/error.h"
#include "base/thread.h"

namespace agentbox {
namespace {

std::string DayKey(const std::string& time) { return 'b' + time.substr(0, 10); }

Purchase Decoded(std::string_view text) {
  return Purchase::From(Json::Parse(text).value_or(Json()));
}

// Returns the day's new total.
uint64_t Count(Transaction& txn, const Purchase& purchase, bool add) {
  const std::string day = DayKey(purchase.time);
  const uint64_t before = FromOrderedKey(txn.Get(day).value_or(""));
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
  ABX_ASSIGN_OR_RETURN(UniqueFd file, OpenFile(directory / "purchases.lock", O_WRONLY | O_CREAT));
  // One byte of one file for each, so that no lock files pile up.
  const auto place = static_cast<off_t>(FromOrderedKey(AsBytes(Sha256::Of(key)).substr(0, 8)) >> 2);
  flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
  if (fcntl(file.get(), how, &range) == 0) return file;
  if (errno == EAGAIN || errno == EACCES) return UniqueFd();
  return Errno("lock a purchase");
}

}  // namespace

std::string Payment::ToJson() const {
  return Json::Object({{"key", key},
                       {"origin", origin},
                       {"scheme", scheme},
                       {"sats", sats},
                       {"outcome", outcome},
                       {"reason", OrNull(reason)},
                       {"time", time},
                       {"receipt", receipt},
                       {"activity", activity},
                       {"commit", OrNull(commit)},
                       {"anchor", OrNull(anchor)}})
      .Canonical();
}

Json Purchase::ToRecord() const {
  Json record = Json::Parse(ToJson()).value_or(Json());
  record.Set("request", request)
      .Set("run", run)
      .Set("offer", offer)
      .Set("payment_hash", payment_hash);
  return record.Set("fees", fees).Set("sent", sent).Set("marks", marks);
}

Purchase Purchase::From(const Json& json) {
  const auto text = [&json](const char* name) { return json[name].bytes(); };
  const auto count = [&json](const char* name) { return json[name].count().value_or(0); };
  return {{text("key"), text("origin"), text("scheme"), count("sats"), text("outcome"),
           text("reason"), text("time"), text("receipt"), text("activity"), text("commit"), ""},
          text("request"),
          text("run"),
          json["offer"],
          text("payment_hash"),
          count("fees"),
          count("sent"),
          count("marks")};
}

absl::StatusOr<Book> Book::Open(const fs::path& directory) {
  ABX_ASSIGN_OR_RETURN(std::shared_ptr<Database> database, Database::Open(directory));
  ABX_RETURN_IF_ERROR(database->RequireFormat("1"));
  return Book(directory, std::move(database));
}

absl::StatusOr<UniqueFd> Book::TryLock(const std::string& key) const {
  return LockPurchase(directory_, key, F_OFD_SETLK);
}

absl::StatusOr<UniqueFd> Book::Lock(const std::string& key, const Deadline& deadline) const {
  ABX_RETURN_IF_ERROR(deadline.Check());
  return Abandonable<UniqueFd>(std::bind_front(LockPurchase, directory_, key, F_OFD_SETLKW),
                               deadline);
}

absl::StatusOr<Purchase> Book::Get(const std::string& key) const {
  Purchase purchase;
  ABX_RETURN_IF_ERROR(database_->Read([&](Transaction& txn) {
    const std::optional<std::string_view> text = txn.Get('p' + key);
    purchase = Decoded(text.value_or(""));
    return text && purchase.outcome.empty() ? Damaged("the record of payment ", key, " is damaged")
                                            : absl::OkStatus();
  }));
  return purchase;
}

absl::StatusOr<std::vector<Purchase>> Book::All() const {
  std::vector<Purchase> all;
  ABX_RETURN_IF_ERROR(database_->Read([&all](Transaction& txn) {
    txn.Scan("p", "p", [&all](std::string_view /*key*/, std::string_view text) {
      all.push_back(Decoded(text));
      return true;
    });
    return absl::OkStatus();
  }));
  std::ranges::sort(all, {}, &Payment::time);
  return all;
}

absl::StatusOr<std::vector<std::string>> Book::PendingKeys() const {
  std::vector<std::string> keys;
  ABX_RETURN_IF_ERROR(database_->Read([&keys](Transaction& txn) {
    txn.Scan("u", "u", [&keys](std::string_view key, std::string_view /*value*/) {
      keys.emplace_back(key.substr(1));
      return true;
    });
    return absl::OkStatus();
  }));
  return keys;
}

absl::StatusOr<uint64_t> Book::SpentOn(const std::string& time) const {
  uint64_t spent = 0;
  ABX_RETURN_IF_ERROR(database_->Read([&](Transaction& txn) {
    spent = FromOrderedKey(txn.Get(DayKey(time)).value_or(""));
    return absl::OkStatus();
  }));
  return spent;
}

absl::Status Book::Put(const Purchase& purchase, std::optional<uint64_t> budget) const {
  return database_->Write([&](Transaction& txn) {
    Count(txn, Decoded(txn.Get('p' + purchase.key).value_or("")), /*add=*/false);
    if (budget && txn.Get('h' + purchase.payment_hash))
      return absl::AlreadyExistsError("invoice-already-paid");
    const uint64_t total = Count(txn, purchase, /*add=*/true);
    if (budget && total > *budget) return absl::ResourceExhaustedError("daily-budget-exceeded");
    txn.Put('p' + purchase.key, purchase.ToRecord().Canonical());
    txn.Erase('u' + purchase.key);
    if (purchase.outcome == "pending") txn.Put('u' + purchase.key, "1");
    return absl::OkStatus();
  });
}

}  // namespace agentbox
