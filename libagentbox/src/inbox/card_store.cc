#include "inbox/card_store.h"

namespace agentbox {
namespace {

constexpr char kCards = 'c';
constexpr char kDetails = 'd';
constexpr size_t kMaxCards = 1000;
// An asker that lives has long since taken its card away by then.
constexpr absl::Duration kGrace = absl::Minutes(1);

std::string KeyOf(char table, uint64_t id) { return table + OrderedKey(id); }

StoredCard ParseCard(std::string_view text) {
  const Json json = Json::ParseOrNull(text);
  auto card = FromJson<StoredCard>(json);
  card.answered = card.answer.has_value();
  card.created = absl::FromUnixMillis(FromJson<int64_t>(json["created"]));
  card.expires = absl::FromUnixMillis(FromJson<int64_t>(json["expires"]));
  return card;
}

absl::StatusOr<StoredCard> CardIn(Transaction& txn, uint64_t id) {
  const std::optional<std::string_view> text = txn.Get(KeyOf(kCards, id));
  if (!text) return NoSuchCard(id);
  return ParseCard(*text);
}

std::vector<StoredCard> CardsIn(Transaction& txn) {
  std::vector<StoredCard> cards;
  txn.Scan({&kCards, 1}, {&kCards, 1}, [&cards](std::string_view /*key*/, std::string_view value) {
    cards.push_back(ParseCard(value));
    return true;
  });
  return cards;
}

absl::Status PutCard(Transaction& txn, const StoredCard& card, const CardDetail* detail) {
  Json json = ToJson(card).Set("created", absl::ToUnixMillis(card.created));
  txn.Put(KeyOf(kCards, card.id),
          json.Set("expires", absl::ToUnixMillis(card.expires)).Canonical());
  if (detail != nullptr) txn.Put(KeyOf(kDetails, card.id), ToJson(*detail).Canonical());
  return absl::OkStatus();
}

void EraseCard(Transaction& txn, uint64_t id) {
  txn.Erase(KeyOf(kCards, id));
  txn.Erase(KeyOf(kDetails, id));
}

}  // namespace

absl::Status NoSuchCard(uint64_t id) {
  return NotFound("there is no card ", id, "; it was answered, has expired or was withdrawn");
}

absl::StatusOr<Database*> Inbox::Impl::Opened() {
  const std::lock_guard lock(mutex_);
  if (!database_) {
    ABX_LET(std::shared_ptr<Database> database, Database::Open(directory()));
    ABX_TRY(database->RequireFormat("1"));
    database_ = std::move(database);
  }
  return database_.get();
}

template <typename T>
absl::StatusOr<T> Inbox::Impl::Read(const std::function<absl::StatusOr<T>(Transaction&)>& read) {
  ABX_LET(Database* const database, Opened());
  absl::StatusOr<T> value;
  ABX_TRY(database->Read([&](Transaction& txn) { return (value = read(txn)).status(); }));
  return value;
}

bool Inbox::Impl::IsOpen(const StoredCard& card) const {
  if (card.expires <= absl::Now() && !card.answer) return false;
  if (!card.waiting && card.kind != "progress") return true;
  const fs::path lock = Cat(DeskOf(card.desk), ".lock");
  if (!Exists(lock)) return false;
  const absl::StatusOr<UniqueFd> taken = TryLockFile(lock);
  return taken.ok() && !*taken;
}

absl::Status Inbox::Impl::Notify(FileWatch& watch) {
  ABX_LET(Database* const database, Opened());
  database->Notify(watch);
  return absl::OkStatus();
}

absl::Status Inbox::Impl::Add(StoredCard& card, const CardDetail& detail) {
  ABX_LET(Database* const database, Opened());
  return database->Write([&](Transaction& txn) {
    size_t open = 0;
    for (const StoredCard& other : CardsIn(txn)) {
      if (IsOpen(other)) {
        ++open;
      } else if (other.expires + kGrace <= absl::Now()) {
        EraseCard(txn, other.id);
      }
    }
    if (open >= kMaxCards) return TooLarge("the inbox is at its limit of 1,000 cards");
    card.id = ParseUint(txn.Get("last").value_or("")).value_or(0) + 1;
    txn.Put("last", Cat(card.id));
    return PutCard(txn, card, &detail);
  });
}

absl::StatusOr<StoredCard> Inbox::Impl::Get(uint64_t id) {
  return Read<StoredCard>([id](Transaction& txn) { return CardIn(txn, id); });
}

absl::StatusOr<CardDetail> Inbox::Impl::Detail(uint64_t id) {
  return Read<CardDetail>([id](Transaction& txn) -> absl::StatusOr<CardDetail> {
    const absl::StatusOr<Json> json = Json::Parse(txn.Get(KeyOf(kDetails, id)).value_or(""));
    if (!json.ok()) return NoSuchCard(id);
    return FromJson<CardDetail>(*json);
  });
}

absl::StatusOr<std::vector<StoredCard>> Inbox::Impl::All() {
  ABX_LET(auto cards, Read<std::vector<StoredCard>>(CardsIn));
  std::erase_if(cards, [this](const StoredCard& card) { return !IsOpen(card); });
  return cards;
}

absl::Status Inbox::Impl::Change(uint64_t id, const std::function<absl::Status(StoredCard&)>& edit,
                                 const CardDetail* detail) {
  ABX_LET(Database* const database, Opened());
  return database->Write([&](Transaction& txn) {
    ABX_LET(StoredCard card, CardIn(txn, id));
    ABX_TRY(edit(card));
    return PutCard(txn, card, detail);
  });
}

absl::StatusOr<StoredCard> Inbox::Impl::Remove(uint64_t id, bool only_if_over) {
  ABX_LET(Database* const database, Opened());
  StoredCard card;
  ABX_TRY(database->Write([&](Transaction& txn) {
    ABX_LET(card, CardIn(txn, id));
    if (only_if_over && absl::Now() < card.end()) return absl::AbortedError("it is still open");
    EraseCard(txn, id);
    return absl::OkStatus();
  }));
  return card;
}

}  // namespace agentbox
