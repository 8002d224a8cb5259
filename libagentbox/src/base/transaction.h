#pragma once

struct MDB_txn;

#include "base/common.h"

namespace agentbox {

// The stretch of a database's map that values were read from, and their size.
struct MapUse {
  void Add(const MapUse& more);

  char* begin = nullptr;
  char* end = nullptr;
  size_t bytes = 0;
};

// One LMDB transaction over keys in byte order, and values up to 64 MiB. What it returns is valid
// until it ends or writes. The first failure is kept and fails the whole transaction, so single
// calls need no checking.
class Transaction {
 public:
  static constexpr size_t kMaxValueBytes = size_t{64} << 20;
  using Visitor = std::function<bool(std::string_view key, std::string_view value)>;

  std::optional<std::string_view> Get(std::string_view key);
  // A value that OrderedKey made; 0 if there is none.
  uint64_t Number(std::string_view key);
  void Put(std::string_view key, std::string_view value);
  void Erase(std::string_view key);
  // Visits the keys that start with `prefix`, from `first` on, until `visit` returns false.
  void Scan(std::string_view prefix, std::string_view first, const Visitor& visit);
  // What follows `prefix` in each of those keys.
  std::vector<std::string> Keys(std::string_view prefix);

 private:
  friend class Database;
  void Note(int result);
  bool Plausible(size_t size);

  MDB_txn* txn_ = nullptr;
  unsigned table_ = 0;
  int error_ = 0;
  MapUse seen_;
};

// A number as a key that sorts in numeric order.
std::string OrderedKey(uint64_t number);
uint64_t FromOrderedKey(std::string_view key);

}  // namespace agentbox
