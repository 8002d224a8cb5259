#include "slots/chained_log.h"

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

// RFC 8785, but that keys which JavaScript takes for array indexes come first, by their value.
void AppendInTheirOrder(std::string& out, const Json& value) {
  if (!value.is_array() && !value.is_object()) {
    value.AppendCanonical(out);
    return;
  }
  std::vector<const Json::Member*> members;
  for (const Json::Member& member : value.members()) members.push_back(&member);
  std::ranges::stable_sort(members, {}, [](const Json::Member* member) {
    const uint64_t index = ParseUint(member->first).value_or(UINT32_MAX);
    return Cat(index) == member->first ? std::min<uint64_t>(index, UINT32_MAX) : UINT32_MAX;
  });
  out += value.is_array() ? '[' : '{';
  std::string_view comma;
  for (const Json& item : value.items()) AppendInTheirOrder(out += std::exchange(comma, ","), item);
  for (const Json::Member* member : members) {
    Append(out, std::exchange(comma, ","), Json(member->first).Canonical(), ':');
    AppendInTheirOrder(out, member->second);
  }
  out += value.is_array() ? ']' : '}';
}

}  // namespace

std::string FirstPrevHash() { return ToHex(AsBytes(Hash{})); }

std::string ChainHash(const Json& record) {
  std::string text(record["prev_hash"].str());
  AppendInTheirOrder(text, record.Without("prev_hash").Without("hash"));
  return Sha256Hex(text);
}

absl::StatusOr<Json> ChainedLog::Add(std::string_view line) {
  absl::StatusOr<Json> record = Json::Parse(line, kMaxJsonDepth - 4);
  if (!record.ok() || !record->is_object()) return Damaged("it is not a JSON record");
  if ((*record)["hash"].is_null() && (*record)["prev_hash"].is_null()) {
    if (report_.chained > 0) return Damaged("it has no hash, though the chain has begun");
    ++report_.unchained;
    return record;
  }
  if ((*record)["prev_hash"].str() != (report_.chained == 0 ? FirstPrevHash() : report_.tail_hash))
    return Damaged("it does not follow the record before it");
  if ((*record)["hash"].str() != ChainHash(*record)) return Damaged("it does not match its hash");
  ++report_.chained;
  report_.tail_hash = (*record)["hash"].str();
  return record;
}

}  // namespace agentbox
