// Keys, by their first byte:
//   e  number: when it arrived, its origin, a line break and its JSON
//   i  id: its number
//   r  address: the number of the event that stands there
//   x  id and author: deleted.  y  address: deleted up to that time
//   t, k, a, g  by time alone, kind, author and tag: its number and kind
//   n  a note.  last  the last number

#include "nostr/event_store.h"

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

constexpr size_t kMaxLookedAt = 200000;
constexpr size_t kOrderBytes = 16;

std::string Hashed(char table, std::string_view text, size_t size = 32) {
  return Cat(table, AsBytes(Sha256::Of(text)).substr(0, size));
}

std::string EventKey(uint64_t number) { return 'e' + OrderedKey(number); }
std::string IdKey(std::string_view id) { return 'i' + FromHex(id).value_or(""); }
std::string ByKind(uint64_t kind) { return 'k' + OrderedKey(kind); }
// These two may collide, which the filter then sorts out.
std::string ByAuthor(std::string_view key) { return 'a' + FromHex(key.substr(0, 16)).value_or(""); }
std::string ByTag(char name, std::string_view value) { return Hashed('g', Cat(name, value), 8); }

std::string OrderOf(const NostrEvent& event) {
  return OrderedKey(~event.created_at) + FromHex(event.id.substr(0, 16)).value_or("");
}

Strings IndexKeys(const NostrEvent& event) {
  const std::string order = OrderOf(event);
  Strings keys = {'t' + order, ByKind(event.kind) + order, ByAuthor(event.pubkey) + order};
  for (const Json& tag : event.tags.items()) {
    if (const std::string_view name = tag.items()[0].str();
        name.size() == 1 && tag.items().size() > 1)
      keys.push_back(ByTag(name[0], tag.items()[1].str()) + order);
  }
  return keys;
}

// The lists to read, from the index that is likely to be the narrowest.
Strings ListsFor(const Filter& filter) {
  Strings lists;
  if (!filter.tags.empty()) {
    const auto& [name, values] = *filter.tags.begin();
    for (const std::string& value : values) lists.push_back(ByTag(name, value));
  } else if (filter.authors) {
    for (const std::string& author : *filter.authors) lists.push_back(ByAuthor(author));
  } else if (filter.kinds) {
    for (const uint64_t kind : *filter.kinds) lists.push_back(ByKind(kind));
  } else {
    lists.emplace_back("t");
  }
  return lists;
}

std::string_view JsonIn(std::string_view record) {
  return record.empty() ? record : record.substr(record.find('\n', 8) + 1);
}

absl::StatusOr<NostrEvent> Load(Transaction& txn, uint64_t number) {
  return NostrEvent::Parse(JsonIn(txn.Get(EventKey(number)).value_or("")));
}

void Remove(Transaction& txn, uint64_t number, const NostrEvent& event) {
  txn.Erase(EventKey(number));
  txn.Erase(IdKey(event.id));
  if (!event.Address().empty()) txn.Erase(Hashed('r', event.Address()));
  for (const std::string& key : IndexKeys(event)) txn.Erase(key);
}

void CarryOutDeletion(Transaction& txn, const NostrEvent& request) {
  const auto remove = [&](const std::string& key, uint64_t until) {
    const uint64_t number = txn.Number(key);
    const absl::StatusOr<NostrEvent> event = Load(txn, number);
    if (event.ok() && event->pubkey == request.pubkey && event->kind != kDeletionKind &&
        event->created_at <= until)
      Remove(txn, number, *event);
  };
  for (const std::string_view id : request.Values("e")) {
    if (!IsLowerHex(id, 64)) continue;
    txn.Put(Hashed('x', Cat(id, request.pubkey)), "1");
    remove(IdKey(id), UINT64_MAX);
  }
  for (const std::string_view address : request.Values("a")) {
    if (address.substr(address.find(':') + 1, 64) != request.pubkey) continue;
    const std::string key = Hashed('y', address);
    txn.Put(key, OrderedKey(std::max(txn.Number(key), request.created_at)));
    remove(Hashed('r', address), request.created_at);
  }
}

EventStore::Fate AddOne(Transaction& txn, const NostrEvent& event, const std::string& head,
                        uint64_t& last) {
  using enum EventStore::Fate;
  if (txn.Get(IdKey(event.id))) return kDuplicate;
  if (event.kind != kDeletionKind && txn.Get(Hashed('x', event.id + event.pubkey))) return kDeleted;
  if (const std::string address = event.Address(); !address.empty()) {
    const std::optional<std::string_view> until = txn.Get(Hashed('y', address));
    if (until && event.created_at <= FromOrderedKey(*until)) return kDeleted;
    const uint64_t number = txn.Number(Hashed('r', address));
    if (const absl::StatusOr<NostrEvent> old = Load(txn, number); old.ok()) {
      if (std::pair(~old->created_at, old->id) < std::pair(~event.created_at, event.id))
        return kSuperseded;
      Remove(txn, number, *old);
    }
    txn.Put(Hashed('r', address), OrderedKey(last + 1));
  }
  if (event.kind == kDeletionKind) CarryOutDeletion(txn, event);
  const std::string number = OrderedKey(++last);
  std::string record = head;
  event.ToJson().AppendCanonical(record);
  txn.Put(EventKey(last), record);
  txn.Put(IdKey(event.id), number);
  const std::string entry = number + OrderedKey(event.kind);
  for (const std::string& key : IndexKeys(event)) txn.Put(key, entry);
  return kAdded;
}

using Ranked = std::map<std::string, uint64_t>;

// False once `budget` is spent.
bool Search(Transaction& txn, const Filter& filter, const EventStore::Test& visible, size_t& budget,
            Ranked& best) {
  const uint64_t now = NowSeconds();
  const auto consider = [&](uint64_t number) {
    const absl::StatusOr<NostrEvent> event = Load(txn, number);
    if (!event.ok() || !filter.Matches(*event) || event->HasExpired(now) ||
        (visible && !visible(*event)))
      return;
    best.emplace(OrderOf(*event), number);
    if (best.size() > filter.limit) best.erase(std::prev(best.end()));
  };
  if (filter.limit == 0) return true;
  if (filter.ids) {
    for (const std::string& id : *filter.ids) consider(txn.Number(IdKey(id)));
    return true;
  }
  for (const std::string& list : ListsFor(filter)) {
    txn.Scan(list, list + OrderedKey(~filter.until),
             [&](std::string_view key, std::string_view entry) {
               const std::string_view order = key.substr(key.size() - kOrderBytes);
               if (budget == 0 || ~FromOrderedKey(order.substr(0, 8)) < filter.since ||
                   (best.size() == filter.limit && order >= best.rbegin()->first))
                 return false;
               --budget;
               if (!filter.kinds || filter.kinds->contains(FromOrderedKey(entry.substr(8))))
                 consider(FromOrderedKey(entry.substr(0, 8)));
               return true;
             });
  }
  return budget > 0;
}

}  // namespace

absl::StatusOr<EventStore> EventStore::Open(const fs::path& directory) {
  ABX_LET(auto database, Database::Open(directory, "1"));
  return EventStore(std::move(database));
}

absl::StatusOr<std::vector<EventStore::Fate>> EventStore::Add(std::span<const NostrEvent> events,
                                                              std::string_view origin) const {
  const std::string head = Cat(OrderedKey(NowSeconds()), origin, '\n');
  std::vector<Fate> fates;
  if (events.empty()) return fates;
  ABX_TRY(database_->Write([&](Transaction& txn) {
    fates.clear();
    uint64_t last = txn.Number("last");
    for (const NostrEvent& event : events) fates.push_back(AddOne(txn, event, head, last));
    txn.Put("last", OrderedKey(last));
    return absl::OkStatus();
  }));
  return fates;
}

absl::StatusOr<EventStore::Found> EventStore::Find(std::span<const Filter> filters,
                                                   const Test& visible) const {
  Found found;
  ABX_TRY(database_->Read([&](Transaction& txn) {
    Ranked all;
    size_t budget = kMaxLookedAt;
    for (const Filter& filter : filters) {
      Ranked best;
      if (!Search(txn, filter, visible, budget, best))
        return TooLarge("that would look at over 200,000 events; narrow it with since and until");
      all.merge(best);
    }
    found = {.last = txn.Number("last")};
    for (const auto& entry : all) found.numbers.push_back(entry.second);
    return absl::OkStatus();
  }));
  return found;
}

absl::StatusOr<std::vector<NostrEvent>> EventStore::Query(const Filter& filter) const {
  ABX_LET(const Found found, Find({&filter, 1}));
  return database_->Query<std::vector<NostrEvent>>([&found](Transaction& txn) {
    std::vector<NostrEvent> events;
    for (const uint64_t number : found.numbers) {
      if (absl::StatusOr<NostrEvent> event = Load(txn, number); event.ok())
        events.push_back(*std::move(event));
    }
    return events;
  });
}

absl::StatusOr<std::string> EventStore::At(uint64_t number) const {
  return database_->Query<std::string>(
      [number](Transaction& txn) { return Cat(JsonIn(txn.Get(EventKey(number)).value_or(""))); });
}

absl::StatusOr<std::vector<EventStore::Stored>> EventStore::After(uint64_t number,
                                                                  size_t most) const {
  return database_->Query<std::vector<Stored>>([=](Transaction& txn) {
    std::vector<Stored> stored;
    txn.Scan("e", EventKey(number + 1), [&](std::string_view key, std::string_view record) {
      stored.push_back({FromOrderedKey(key.substr(1)),
                        Cat(record.substr(8, record.find('\n', 8) - 8)), Cat(JsonIn(record))});
      return stored.size() < most;
    });
    return stored;
  });
}

absl::StatusOr<uint64_t> EventStore::Last() const {
  return database_->Query<uint64_t>([](Transaction& txn) { return txn.Number("last"); });
}

absl::Status EventStore::Sweep(uint64_t before, const Test& keep) const {
  for (uint64_t next = 1, reached = 0; next != reached;) {
    reached = next;
    ABX_TRY(database_->Write([&](Transaction& txn) {
      std::vector<uint64_t> old;
      txn.Scan("e", EventKey(reached), [&](std::string_view key, std::string_view record) {
        if (FromOrderedKey(record.substr(0, 8)) >= before) return false;
        old.push_back(FromOrderedKey(key.substr(1)));
        return old.size() < 4096;
      });
      for (const uint64_t number : old) {
        if (const auto event = Load(txn, number); event.ok() && !keep(*event))
          Remove(txn, number, *event);
        next = number + 1;
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> EventStore::Note(std::string_view name) const {
  return database_->Query<std::string>(
      [name](Transaction& txn) { return Cat(txn.Get(Hashed('n', name)).value_or("")); });
}

absl::Status EventStore::SetNote(std::string_view name, std::string_view value) const {
  return database_->Write([=](Transaction& txn) {
    txn.Put(Hashed('n', name), value);
    return absl::OkStatus();
  });
}

}  // namespace agentbox
