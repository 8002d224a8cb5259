// Memories as JSON.

#include "agentbox/memory.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "slots/vectors.h"

namespace agentbox {
namespace {

absl::StatusOr<MemoryEntry> EntryFrom(Json object) {
  if (!object["key"].is_string() || object.Find("value") == nullptr)
    return Invalid(R"(it needs a "key" that is a string, and a "value")");
  MemoryEntry entry{.key = object["key"].bytes(), .value = object["value"].Canonical()};
  if (!object["vector"].is_null()) {
    ABX_LET(entry.vector, VectorFrom(object["vector"]));
  }
  return entry;
}

}  // namespace

absl::StatusOr<MemoryRecord> MemoryRecord::FromJson(std::string_view json) {
  ABX_LET(const Json object, Json::Parse(json));
  ABX_LET(MemoryEntry entry, EntryFrom(object));
  return MemoryRecord{.space = object["namespace"].bytes(),
                      .key = std::move(entry.key),
                      .value = std::move(entry.value),
                      .urn = object["urn"].bytes(),
                      .stored_at = ParseTimestamp(object["stored_at"].str()).value_or(absl::Time()),
                      .score = object["score"].number()};
}

std::string MemoryRecord::ToJson() const {
  Json object = Json::Object({{"namespace", space},
                              {"key", key},
                              {"value", Json::ParseOrNull(value)},
                              {"urn", urn},
                              {"stored_at", FormatTimestamp(stored_at)}});
  if (score) object.Set("score", score);
  if (!vector.empty()) object.Set("vector", vector);
  return object.Canonical();
}

std::string MemoryRecord::text() const {
  const Json parsed = Json::ParseOrNull(value);
  return parsed.is_string() || !parsed.bytes().empty() ? parsed.bytes() : value;
}

absl::StatusOr<std::vector<MemoryEntry>> Memory::ParseEntries(std::string_view text) {
  const std::string decoded = DecodeText(text);
  std::vector<MemoryEntry> entries;
  const auto add = [&entries](const std::string& where, const absl::StatusOr<Json>& object) {
    absl::StatusOr<MemoryEntry> entry = object.ok() ? EntryFrom(*object) : object.status();
    if (!entry.ok()) return Explain(where, entry.status());
    entries.push_back(*std::move(entry));
    return absl::OkStatus();
  };
  if (Trim(decoded).starts_with('[')) {
    ABX_LET(const Json array, Json::Parse(decoded));
    for (const Json& object : array.items()) ABX_TRY(add(Cat("item ", entries.size() + 1), object));
    return entries;
  }
  size_t number = 0;
  for (const std::string_view line : Split(decoded, '\n')) {
    ++number;
    if (!Trim(line).empty()) ABX_TRY(add(Cat("line ", number), Json::Parse(line)));
  }
  return entries;
}

absl::StatusOr<std::vector<float>> Memory::ParseVector(std::string_view json) {
  return VectorFrom(Json::ParseOrNull(json));
}

}  // namespace agentbox
