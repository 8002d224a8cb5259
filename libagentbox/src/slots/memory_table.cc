#include "slots/memory_table.h"

#include <cmath>

#include "slots/terms.h"

namespace agentbox {
namespace {

using Totals = MemoryTable::Totals;

constexpr size_t kIdBytes = 5;
constexpr std::array kTotals = {&Totals::space,        &Totals::records,    &Totals::terms,
                                &Totals::vectors,      &Totals::dimensions, &Totals::unindexed,
                                &Totals::terms_version};
// BM25's usual constants.
constexpr float kSaturation = 1.2F;
constexpr float kLengthWeight = 0.75F;

std::string Short(uint64_t number, size_t bytes = kIdBytes) {
  return OrderedKey(std::min(number, (uint64_t{1} << (8 * bytes)) - 1)).substr(8 - bytes);
}

std::string Posting(uint64_t count, uint64_t length) { return Short(count, 1) + Short(length, 3); }

uint64_t IdAtEnd(std::string_view key) { return FromOrderedKey(key.substr(key.size() - kIdBytes)); }

uint64_t CountOf(const Terms& terms) {
  uint64_t count = 0;
  for (const auto& term : terms) count += term.second;
  return count;
}

}  // namespace

absl::Status WrongLength(std::string_view space, size_t given, size_t wanted) {
  return Invalid("the vector has ", given, " numbers, but those in the namespace '", space,
                 "' have ", wanted, "; use the same model, or another namespace");
}

MemoryTable::MemoryTable(Transaction& txn, std::string_view name) : txn_(txn), name_(name) {
  const std::string_view stored = txn.Get(Cat('n', name)).value_or("");
  for (size_t i = 0; i < kTotals.size() && 8 * i < stored.size(); ++i)
    totals_.*kTotals[i] = FromOrderedKey(stored.substr(8 * i));
}

void MemoryTable::SaveTotals() {
  std::string stored;
  for (const auto total : kTotals) stored += OrderedKey(totals_.*total);
  txn_.Put(Cat('n', name_), stored);
}

std::string MemoryTable::Prefix(char kind) const { return kind + Short(totals_.space); }

uint64_t MemoryTable::NewId() {
  const uint64_t id = txn_.Number("i") + 1;
  txn_.Put("i", OrderedKey(id));
  return id;
}

absl::Status MemoryTable::Put(const MemoryRecord& record) {
  if (totals_.space == 0) totals_.space = NewId();
  Erase(record.key);
  const std::string id = Short(NewId());
  if (!record.vector.empty()) {
    if (totals_.vectors > 0 && totals_.dimensions != record.vector.size())
      return WrongLength(name_, record.vector.size(), totals_.dimensions);
    totals_.dimensions = record.vector.size();
    ++totals_.vectors;
    ++totals_.unindexed;
    txn_.Put(Prefix('v') + id, {reinterpret_cast<const char*>(record.vector.data()),
                                record.vector.size() * sizeof(float)});
  }
  txn_.Put(Prefix('k') + record.key, id);
  txn_.Put(Prefix('r') + id,
           Cat(OrderedKey(static_cast<uint64_t>(absl::ToUnixMillis(record.stored_at))), record.urn,
               '\0', record.key, '\0', record.value));
  IndexTerms(record, id);
  ++totals_.records;
  return absl::OkStatus();
}

void MemoryTable::IndexTerms(const MemoryRecord& record, std::string_view id) {
  const Terms terms = TermsOfMemory(record.key, record.value);
  const uint64_t length = CountOf(terms);
  for (const auto& [term, count] : terms)
    txn_.Put(Cat(Prefix('w'), term, '\0', id), Posting(count, length));
  totals_.terms += length;
}

bool MemoryTable::outdated() const {
  return totals_.records > 0 && totals_.terms_version != kTermsVersion;
}

void MemoryTable::Update() {
  if (outdated()) {
    for (const std::string& posting : txn_.Keys(Prefix('w'))) txn_.Erase(Prefix('w') + posting);
    totals_.terms = 0;
    for (const std::string& id : txn_.Keys(Prefix('r'))) {
      if (const auto record = At(FromOrderedKey(id))) IndexTerms(*record, id);
    }
  }
  totals_.terms_version = kTermsVersion;
}

bool MemoryTable::Erase(std::string_view key) {
  const std::string id(txn_.Get(Cat(Prefix('k'), key)).value_or(""));
  const std::optional<MemoryRecord> record = At(FromOrderedKey(id));
  if (!record) return false;
  const Terms terms = TermsOfMemory(record->key, record->value);
  for (const auto& term : terms) txn_.Erase(Cat(Prefix('w'), term.first, '\0', id));
  if (HasVector(FromOrderedKey(id))) --totals_.vectors;
  for (const std::string& entry : {Cat(Prefix('k'), key), Prefix('r') + id, Prefix('v') + id})
    txn_.Erase(entry);
  --totals_.records;
  totals_.terms -= CountOf(terms);
  return true;
}

std::optional<MemoryRecord> MemoryTable::Find(std::string_view key) {
  return At(txn_.Number(Cat(Prefix('k'), key)));
}

std::optional<MemoryRecord> MemoryTable::At(uint64_t id) {
  const std::string_view stored = txn_.Get(Prefix('r') + Short(id)).value_or("");
  const std::vector<std::string_view> parts =
      Split(stored.substr(std::min<size_t>(8, stored.size())), '\0');
  if (parts.size() != 3) return std::nullopt;
  return MemoryRecord{
      .space = name_,
      .key = Cat(parts[1]),
      .value = Cat(parts[2]),
      .urn = Cat(parts[0]),
      .stored_at = absl::FromUnixMillis(static_cast<int64_t>(FromOrderedKey(stored)))};
}

bool MemoryTable::HasVector(uint64_t id) { return txn_.Get(Prefix('v') + Short(id)).has_value(); }

void MemoryTable::VisitVectors(uint64_t first,
                               const std::function<void(uint64_t, std::string_view)>& visit) {
  txn_.Scan(Prefix('v'), Prefix('v') + Short(first),
            [&](std::string_view key, std::string_view bytes) {
              if (bytes.size() == totals_.dimensions * sizeof(float)) visit(IdAtEnd(key), bytes);
              return true;
            });
}

std::vector<MemoryTable::Match> MemoryTable::Rank(std::string_view text) {
  const auto records = static_cast<float>(totals_.records);
  const float per_term =
      kLengthWeight * records / static_cast<float>(std::max<uint64_t>(totals_.terms, 1));
  const Terms wanted = TermsOfQuery(text);
  // An outdated index's stand-in: for each term, IDs and their postings.
  std::map<std::string, std::map<std::string, std::string>> scanned;
  for (const std::string& id : outdated() ? txn_.Keys(Prefix('r')) : Strings()) {
    const MemoryRecord record = At(FromOrderedKey(id)).value_or(MemoryRecord());
    const Terms terms = TermsOfMemory(record.key, record.value);
    for (const auto& [term, count] : terms) {
      if (wanted.contains(term)) scanned[term][id] = Posting(count, CountOf(terms));
    }
  }
  std::vector<Match> all;  // By ID, with a match for each word.
  for (const auto& term : wanted) {
    const auto before = static_cast<ptrdiff_t>(all.size());
    const std::string prefix = Cat(Prefix('w'), term.first, '\0');
    const auto score = [&](std::string_view key, std::string_view posting) {
      const uint64_t both = FromOrderedKey(posting);
      const auto count = static_cast<float>(both >> 24);
      const float length = 1 - kLengthWeight + (per_term * static_cast<float>(both & 0xffffff));
      all.emplace_back(count * (kSaturation + 1) / (count + (kSaturation * length)), IdAtEnd(key));
      return true;
    };
    if (!outdated()) txn_.Scan(prefix, prefix, score);
    for (const auto& [id, posting] : scanned[term.first]) score(id, posting);
    const auto holders = static_cast<float>(all.end() - (all.begin() + before));
    const float rarity = std::log1p((records - holders + 0.5F) / (holders + 0.5F));
    for (auto match = all.begin() + before; match != all.end(); ++match) match->first *= rarity;
    std::ranges::inplace_merge(all, all.begin() + before, {}, &Match::second);
  }
  std::vector<Match> summed;
  for (const Match& match : all) {
    if (summed.empty() || summed.back().second != match.second)
      summed.emplace_back(0, match.second);
    summed.back().first += match.first;
  }
  return summed;
}

}  // namespace agentbox
