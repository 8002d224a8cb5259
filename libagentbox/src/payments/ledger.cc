// Keys: "e" and a number, an entry; "a" and an account, its balance; "d" and "v" with a buyer and a
// key, a debit's amount, the second only until it is redeemed.

#include "payments/ledger.h"

#include "base/json.h"
#include "base/timestamp.h"

namespace agentbox {
namespace {

int64_t BalanceOf(Transaction& txn, std::string_view account) {
  return static_cast<int64_t>(txn.Number(Cat('a', account)));
}

void Move(Transaction& txn, const std::string& from, const std::string& to, uint64_t sats,
          const std::string& key) {
  const std::string number = OrderedKey(txn.Number("last") + 1);
  txn.Put("last", number);
  txn.Put('e' + number, Json::Object({{"from", from},
                                      {"to", to},
                                      {"sats", sats},
                                      {"key", OrNull(key)},
                                      {"time", FormatTimestamp(absl::Now())}})
                            .Canonical());
  txn.Put('a' + from, OrderedKey(txn.Number('a' + from) - sats));
  txn.Put('a' + to, OrderedKey(txn.Number('a' + to) + sats));
}

absl::Status CheckAmount(uint64_t sats) {
  return sats >= 1 && sats <= kMaxSats ? absl::OkStatus()
                                       : Invalid("an amount is from 1 to 100,000,000,000 sats");
}

}  // namespace

absl::Status CheckPaymentKey(std::string_view key) {
  return key.size() <= 64 && IsWord(key, "_-")
             ? absl::OkStatus()
             : Invalid("a payment's key is 1 to 64 letters, digits, _ and -");
}

absl::StatusOr<Ledger> Ledger::Open(const fs::path& directory) {
  ABX_LET(auto database, Database::Open(directory, "1"));
  return Ledger(std::move(database));
}

absl::StatusOr<int64_t> Ledger::Credit(const std::string& buyer, uint64_t sats) const {
  ABX_TRY(CheckAmount(sats));
  int64_t balance = 0;
  ABX_TRY(database_->Write([&](Transaction& txn) {
    // So that every balance is exact as a JSON number.
    if (BalanceOf(txn, "operator") < -(int64_t{1} << 52)) return TooLarge("the ledger is full");
    Move(txn, "operator", buyer, sats, "");
    balance = BalanceOf(txn, buyer);
    return absl::OkStatus();
  }));
  return balance;
}

absl::StatusOr<int64_t> Ledger::Debit(const std::string& buyer, const std::string& key,
                                      uint64_t sats) const {
  ABX_TRY(CheckAmount(sats));
  ABX_TRY(CheckPaymentKey(key));
  const std::string name = Cat(buyer, ' ', key);
  int64_t balance = 0;
  ABX_TRY(database_->WriteJointly([&](Transaction& txn) {
    const uint64_t before = txn.Number('d' + name);
    if (before != 0 && before != sats) return Invalid("that key was used for another amount");
    if (before == 0) {
      if (BalanceOf(txn, buyer) < static_cast<int64_t>(sats))
        return absl::ResourceExhaustedError("the balance is too low");
      Move(txn, buyer, "sales", sats, key);
      for (const char table : {'d', 'v'}) txn.Put(table + name, OrderedKey(sats));
    }
    balance = BalanceOf(txn, buyer);
    return absl::OkStatus();
  }));
  return balance;
}

absl::StatusOr<uint64_t> Ledger::AmountOf(const std::string& buyer, const std::string& key) const {
  ABX_TRY(CheckPaymentKey(key));
  return database_->Query<uint64_t>([&](Transaction& txn) -> absl::StatusOr<uint64_t> {
    if (const uint64_t sats = txn.Number(Cat('d', buyer, ' ', key))) return sats;
    return NotFound("there is no such debit");
  });
}

absl::StatusOr<std::string> Ledger::Redeem(const std::string& buyer, const std::string& key,
                                           uint64_t price) const {
  if (!key.empty()) ABX_TRY(CheckPaymentKey(key));
  const std::string prefix = Cat('v', buyer, ' ');
  std::string found;
  ABX_TRY(database_->WriteJointly([&](Transaction& txn) {
    found.clear();
    txn.Scan(prefix, prefix + key, [&](std::string_view name, std::string_view sats) {
      name.remove_prefix(prefix.size());
      if (FromOrderedKey(sats) >= price && (key.empty() || name == key)) found = name;
      return key.empty() && found.empty();
    });
    if (!found.empty()) txn.Erase(prefix + found);
    return absl::OkStatus();
  }));
  return found;
}

absl::Status Ledger::Restore(const std::string& buyer, const std::string& key) const {
  return database_->Write([name = Cat(buyer, ' ', key)](Transaction& txn) {
    txn.Put('v' + name, OrderedKey(txn.Number('d' + name)));
    return absl::OkStatus();
  });
}

absl::StatusOr<int64_t> Ledger::Balance(const std::string& account) const {
  return database_->Query<int64_t>([&](Transaction& txn) { return BalanceOf(txn, account); });
}

absl::StatusOr<std::map<std::string, int64_t>> Ledger::Balances() const {
  std::map<std::string, int64_t> balances;
  ABX_TRY(database_->Read([&balances](Transaction& txn) {
    balances.clear();
    txn.Scan("e", "e", [&balances](std::string_view /*key*/, std::string_view text) {
      const Json entry = Json::ParseOrNull(text);
      const auto sats = static_cast<int64_t>(entry["sats"].count().value_or(0));
      balances[entry["from"].bytes()] -= sats;
      balances[entry["to"].bytes()] += sats;
      return true;
    });
    for (const auto& [account, balance] : balances) {
      if (balance != BalanceOf(txn, account))
        return Damaged("the balance of ", account, " is not the sum of its entries");
    }
    return absl::OkStatus();
  }));
  return balances;
}

}  // namespace agentbox
