#include "base/transaction.h"

#include <lmdb.h>

namespace agentbox {
namespace {

MDB_val ToVal(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view FromVal(const MDB_val& val) {
  return {static_cast<const char*>(val.mv_data), val.mv_size};
}

}  // namespace

void MapUse::Add(const MapUse& more) {
  if (more.begin == nullptr) return;
  begin = begin == nullptr ? more.begin : std::min(begin, more.begin);
  end = end == nullptr ? more.end : std::max(end, more.end);
  bytes += more.bytes;
}

// LMDB trusts its pages, so a damaged one can give any size.
bool Transaction::Plausible(size_t size) {
  if (size > kMaxValueBytes) Note(MDB_CORRUPTED);
  return size <= kMaxValueBytes;
}

void Transaction::Note(int result) {
  if (error_ == 0 && result != MDB_NOTFOUND) error_ = result;
}

std::optional<std::string_view> Transaction::Get(std::string_view key) {
  if (txn_ == nullptr) return std::nullopt;
  MDB_val name = ToVal(key);
  MDB_val value{};
  const int result = mdb_get(txn_, table_, &name, &value);
  Note(result);
  return result == 0 && Plausible(value.mv_size) ? std::optional(FromVal(value)) : std::nullopt;
}

void Transaction::Put(std::string_view key, std::string_view value) {
  MDB_val name = ToVal(key);
  MDB_val data = ToVal(value);
  Note(mdb_put(txn_, table_, &name, &data, 0));
}

void Transaction::Erase(std::string_view key) {
  MDB_val name = ToVal(key);
  Note(mdb_del(txn_, table_, &name, nullptr));
}

void Transaction::Scan(std::string_view prefix, std::string_view first, const Visitor& visit) {
  MDB_cursor* cursor = nullptr;
  if (txn_ != nullptr) Note(mdb_cursor_open(txn_, table_, &cursor));
  if (cursor == nullptr) return;
  MDB_val key = ToVal(first);
  MDB_val value{};
  int result = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
  while (result == 0 && Plausible(value.mv_size) && FromVal(key).starts_with(prefix)) {
    char* const data = static_cast<char*>(value.mv_data);
    seen_.Add({data, data + value.mv_size, value.mv_size});
    if (!visit(FromVal(key), FromVal(value))) break;
    result = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
  }
  Note(result);
  mdb_cursor_close(cursor);
}

uint64_t Transaction::Number(std::string_view key) { return FromOrderedKey(Get(key).value_or("")); }

Strings Transaction::Keys(std::string_view prefix) {
  Strings keys;
  Scan(prefix, prefix, [&](std::string_view key, std::string_view /*value*/) {
    keys.emplace_back(key.substr(prefix.size()));
    return true;
  });
  return keys;
}

std::string OrderedKey(uint64_t number) {
  std::string key(8, '\0');
  for (size_t i = key.size(); i-- > 0; number >>= 8) key[i] = static_cast<char>(number);
  return key;
}

uint64_t FromOrderedKey(std::string_view key) {
  uint64_t number = 0;
  for (const char byte : key.substr(0, 8)) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace agentbox
