#include "journal/store.h"

#include <bit>

#include "journal/checkpoint.h"
#include "net/byte_reader.h"

namespace agentbox {
namespace {

// Storing only subtrees of 64 leaves and more costs one write in 32 events, and a proof still
// hashes no more than 128 events.
constexpr unsigned kLowestStoredLevel = 6;
constexpr size_t kPruneBatchKeys = 10000;
constexpr size_t kBatchBytes = size_t{256} << 10;

std::string EventKey(uint64_t id, uint64_t seq) {
  return Cat('e', OrderedKey(id), OrderedKey(seq));
}

std::string NodeKey(uint64_t id, unsigned level, uint64_t index) {
  return Cat('t', OrderedKey(id), static_cast<char>(level), OrderedKey(index));
}

// ID, size, stage (open, sealed or pruned), head, peaks, checkpoint.
absl::StatusOr<StreamState> DecodeStream(std::string_view name, std::string_view bytes) {
  ByteReader reader(bytes);
  StreamState stream;
  stream.name = name;
  stream.id = FromOrderedKey(reader.Take(8));
  stream.tree.size = FromOrderedKey(reader.Take(8));
  const std::string_view stage = reader.Take(1);
  stream.pruned = stage == "2";
  stream.sealed = stage == "1" || stream.pruned;
  stream.head = ToHash(reader.Take(32)).value_or(Hash{});
  for (int peak = 0; peak < std::popcount(stream.tree.size); ++peak) {
    stream.tree.peaks.push_back(ToHash(reader.Take(32)).value_or(Hash{}));
  }
  stream.checkpoint = reader.Take(reader.remaining());
  if (!reader.ok()) return Damaged("the journal's record of stream ", name, " is damaged");
  return stream;
}

}  // namespace

absl::StatusOr<StreamState> LoadStream(Transaction& txn, std::string_view name) {
  const auto bytes = IsJournalName(name) ? txn.Get(Cat('s', name)) : std::nullopt;
  if (!bytes) return NotFound("the journal has no stream '", name, "'");
  return DecodeStream(name, *bytes);
}

absl::StatusOr<StreamState> LoadOrStartStream(Transaction& txn, std::string_view name) {
  absl::StatusOr<StreamState> stored = LoadStream(txn, name);
  if (!absl::IsNotFound(stored.status())) return stored;
  StreamState stream;
  stream.name = name;
  stream.id = FromOrderedKey(txn.Get("n").value_or(""));
  txn.Put("n", OrderedKey(stream.id + 1));
  return stream;
}

absl::StatusOr<std::vector<StreamState>> LoadStreams(Transaction& txn) {
  std::vector<StreamState> streams;
  absl::Status status;
  txn.Scan("s", "s", [&](std::string_view key, std::string_view value) {
    absl::StatusOr<StreamState> stream = DecodeStream(key.substr(1), value);
    status = stream.status();
    if (stream.ok()) streams.push_back(*std::move(stream));
    return status.ok();
  });
  ABX_TRY(status);
  std::ranges::sort(streams, {}, &StreamState::id);
  return streams;
}

void SaveStream(Transaction& txn, const StreamState& stream) {
  std::string bytes =
      Cat(OrderedKey(stream.id), OrderedKey(stream.tree.size),
          static_cast<char>('0' + (stream.sealed ? 1 : 0) + (stream.pruned ? 1 : 0)),
          AsBytes(stream.head));
  for (const Hash& peak : stream.tree.peaks) bytes += AsBytes(peak);
  txn.Put(Cat('s', stream.name), bytes + stream.checkpoint);
}

void AddEvent(Transaction& txn, StreamState& stream, std::string_view json) {
  txn.Put(EventKey(stream.id, stream.tree.size), json);
  stream.head = LeafHash(json);
  stream.tree.Add(stream.head, [&](unsigned level, uint64_t index, const Hash& hash) {
    if (level >= kLowestStoredLevel) txn.Put(NodeKey(stream.id, level, index), AsBytes(hash));
  });
}

void NameNextEvent(Transaction& txn, const StreamState& stream, std::string_view name) {
  txn.Put(Cat('u', name, EventKey(stream.id, stream.tree.size).substr(1)), "");
}

void VisitNamed(Transaction& txn, std::string_view prefix, const Transaction::Visitor& visit) {
  constexpr size_t kPlaceBytes = 16;
  const std::string first = Cat('u', prefix);
  txn.Scan(first, first, [&](std::string_view key, std::string_view /*value*/) {
    if (key.size() < first.size() + kPlaceBytes) return true;
    const auto event = txn.Get(Cat('e', key.substr(key.size() - kPlaceBytes)));
    return !event || visit(key.substr(1, key.size() - 1 - kPlaceBytes), *event);
  });
}

absl::Status VisitEvents(Database& database, const StreamState& stream, uint64_t first,
                         const std::function<bool(std::string_view)>& visit) {
  const std::string prefix = Cat('e', OrderedKey(stream.id));
  if (stream.pruned) first = std::max(first, stream.tree.size - 1);
  std::string batch;
  std::vector<size_t> sizes;
  do {
    batch.clear();
    sizes.clear();
    ABX_TRY(database.ReadOnce([&](Transaction& txn) {
      txn.Scan(prefix, EventKey(stream.id, first),
               [&](std::string_view key, std::string_view json) {
                 const uint64_t seq = FromOrderedKey(key.substr(prefix.size()));
                 if (seq >= stream.tree.size || seq < first) return false;
                 batch += json;
                 sizes.push_back(json.size());
                 first = seq + 1;
                 return batch.size() < kBatchBytes;
               });
      return absl::OkStatus();
    }));
    std::string_view rest = batch;
    for (const size_t size : sizes) {
      if (!visit(rest.substr(0, size))) return absl::OkStatus();
      rest.remove_prefix(size);
    }
  } while (batch.size() >= kBatchBytes);
  return absl::OkStatus();
}

absl::Status PruneStream(Database& database, std::string_view name) {
  for (bool more = true; more;) {
    ABX_TRY(database.Write([&](Transaction& txn) -> absl::Status {
      ABX_LET(StreamState stream, LoadStream(txn, name));
      const uint64_t last = stream.tree.size - 1;
      if (!stream.pruned) {
        std::string proof;
        for (const Hash& hash : InclusionProof(last, stream.tree.size, StoredNodes(txn, stream)))
          proof += AsBytes(hash);
        txn.Put(Cat('p', OrderedKey(stream.id)), proof);
        stream.pruned = true;
        SaveStream(txn, stream);
      }
      Strings keys;
      for (const std::string& prefix :
           {Cat('e', OrderedKey(stream.id)), Cat('t', OrderedKey(stream.id))}) {
        txn.Scan(prefix, prefix, [&](std::string_view key, std::string_view /*value*/) {
          if (key != EventKey(stream.id, last)) keys.emplace_back(key);
          return keys.size() < kPruneBatchKeys;
        });
      }
      for (const std::string& key : keys) txn.Erase(key);
      more = keys.size() >= kPruneBatchKeys;
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::Status FinishPruning(Database& database) {
  Strings unfinished;
  ABX_TRY(database.Read([&](Transaction& txn) -> absl::Status {
    ABX_LET(const std::vector<StreamState> streams, LoadStreams(txn));
    for (const StreamState& stream : streams) {
      // Events go in order, so the one before the seal is the last to go.
      if (stream.pruned && stream.tree.size > 1 &&
          txn.Get(EventKey(stream.id, stream.tree.size - 2)))
        unfinished.push_back(stream.name);
    }
    return absl::OkStatus();
  }));
  for (const std::string& name : unfinished) ABX_TRY(PruneStream(database, name));
  return absl::OkStatus();
}

std::vector<Hash> SealProof(Transaction& txn, const StreamState& stream) {
  std::vector<Hash> proof;
  const std::string_view bytes = txn.Get(Cat('p', OrderedKey(stream.id))).value_or("");
  for (size_t at = 0; at < bytes.size(); at += 32)
    proof.push_back(ToHash(bytes.substr(at, 32)).value_or(Hash{}));
  return proof;
}

NodeSource StoredNodes(Transaction& txn, const StreamState& stream) {
  // A missing record gives a wrong hash, which no proof survives.
  return [&txn, id = stream.id](unsigned level, uint64_t index) {
    if (level >= kLowestStoredLevel) {
      return ToHash(txn.Get(NodeKey(id, level, index)).value_or("")).value_or(Hash{});
    }
    Frontier subtree;
    for (uint64_t seq = index << level; seq < (index + 1) << level; ++seq) {
      subtree.Add(LeafHash(txn.Get(EventKey(id, seq)).value_or("")));
    }
    return subtree.Root();
  };
}

}  // namespace agentbox
