#include "inbox/card_store.h"

#include "base/error.h"

namespace agentbox {
namespace {

constexpr char kCards = 'c';
constexpr char kDetails = 'd';
constexpr size_t kMaxCards = 1000;
// An asker that lives has long since taken its card away by then.
constexpr uint64_t kGraceMillis = 60000;

std::string KeyOf(char table, uint64_t id) { return table + OrderedKey(id); }

Json Parsed(std::string_view text) { return Json::Parse(text).value_or(Json()); }

std::vector<Json> CardsIn(Transaction& txn) {
  std::vector<Json> cards;
  txn.Scan({&kCards, 1}, {&kCards, 1}, [&cards](std::string_view /*key*/, std::string_view value) {
    cards.push_back(Parsed(value));
    return true;
  });
  return cards;
}

void Remove(Transaction& txn, uint64_t id) {
  txn.Erase(KeyOf(kCards, id));
  txn.Erase(KeyOf(kDetails, id));
}

}  // namespace

absl::Status NoSuchCard(uint64_t id) {
  return NotFound("there is no card ", id, "; it was answered, has expired or was withdrawn");
}

absl::StatusOr<std::shared_ptr<Database>> Inbox::Impl::Opened() {
  const std::lock_guard lock(mutex_);
  if (database_) return database_;
  ABX_ASSIGN_OR_RETURN(std::shared_ptr<Database> database, Database::Open(directory()));
  ABX_RETURN_IF_ERROR(database->RequireFormat("1"));
  return database_ = std::move(database);
}

bool Inbox::Impl::IsOpen(const Json& card) const {
  if (HasPassed(card["expires"]) && card["answer"].is_null()) return false;
  if (!card["waiting"].is_true() && card["kind"].str() != "progress") return true;
  const fs::path lock = Cat(DeskOf(card["desk"].str()), ".lock");
  if (!Exists(lock)) return false;
  const absl::StatusOr<UniqueFd> taken = TryLockFile(lock);
  return taken.ok() && !*taken;
}

absl::Status Inbox::Impl::Notify(FileWatch& watch) {
  ABX_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database, Opened());
  database->Notify(watch);
  return absl::OkStatus();
}

absl::StatusOr<Json> Inbox::Impl::Add(Json card, const Json& detail) {
  ABX_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database, Opened());
  ABX_RETURN_IF_ERROR(database->Write([&](Transaction& txn) {
    size_t open = 0;
    for (const Json& other : CardsIn(txn)) {
      if (IsOpen(other)) {
        ++open;
      } else if (HasPassed(other["expires"].count().value_or(0) + kGraceMillis)) {
        Remove(txn, other["id"].count().value_or(0));
      }
    }
    if (open >= kMaxCards) return TooLarge("the inbox is at its limit of 1,000 cards");
    const uint64_t id = ParseUint(txn.Get("last").value_or("")).value_or(0) + 1;
    txn.Put("last", Cat(id));
    txn.Put(KeyOf(kCards, id), card.Set("id", id).Canonical());
    txn.Put(KeyOf(kDetails, id), detail.Canonical());
    return absl::OkStatus();
  }));
  return card;
}

absl::StatusOr<Json> Inbox::Impl::Read(char table, uint64_t id) {
  ABX_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database, Opened());
  Json value;
  ABX_RETURN_IF_ERROR(database->Read([&](Transaction& txn) {
    value = Parsed(txn.Get(KeyOf(table, id)).value_or(""));
    return value.is_null() ? NoSuchCard(id) : absl::OkStatus();
  }));
  return value;
}

absl::StatusOr<Json> Inbox::Impl::Get(uint64_t id) { return Read(kCards, id); }
absl::StatusOr<Json> Inbox::Impl::Detail(uint64_t id) { return Read(kDetails, id); }

absl::StatusOr<std::vector<Json>> Inbox::Impl::All() {
  ABX_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database, Opened());
  std::vector<Json> cards;
  ABX_RETURN_IF_ERROR(database->Read([&cards](Transaction& txn) {
    cards = CardsIn(txn);
    return absl::OkStatus();
  }));
  std::erase_if(cards, [this](const Json& card) { return !IsOpen(card); });
  return cards;
}

absl::StatusOr<Json> Inbox::Impl::Change(uint64_t id, const Edit& edit, const Json& detail) {
  ABX_ASSIGN_OR_RETURN(const std::shared_ptr<Database> database, Opened());
  Json before;
  const absl::Status written = database->Write([&](Transaction& txn) {
    Json card = before = Parsed(txn.Get(KeyOf(kCards, id)).value_or(""));
    if (card.is_null()) return NoSuchCard(id);
    ABX_RETURN_IF_ERROR(edit(card));
    if (card.is_null()) {
      Remove(txn, id);
    } else {
      txn.Put(KeyOf(kCards, id), card.Canonical());
      if (!detail.is_null()) txn.Put(KeyOf(kDetails, id), detail.Canonical());
    }
    return absl::OkStatus();
  });
  ABX_RETURN_IF_ERROR(written);
  return before;
}

}  // namespace agentbox
