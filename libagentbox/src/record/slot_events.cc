#include "record/slot_events.h"

#include "credential/mandate.h"

namespace agentbox {

Json RecordContext() {
  const Json time = Json::Object({{"@type", "http://www.w3.org/2001/XMLSchema#dateTime"}});
  return Json::Object({{"@vocab", kVocabulary},
                       {"prov", "http://www.w3.org/ns/prov#"},
                       {"prov:startedAtTime", time},
                       {"prov:endedAtTime", time}});
}

std::optional<EventRecord> ToRecord(const Event& event) {
  const bool imported = event.kind == EventImported::kKind;
  if (!imported && event.kind != EventDispatched::kKind) return std::nullopt;
  const Json data = DataOf(event);
  const Json said = imported ? Json::ParseOrNull(data["line"].str()) : data;
  return EventRecord{.urn = data["id"].bytes(),
                     .position = event.seq,
                     .time = ParseTimestamp(said["ts"].str()).value_or(event.time),
                     .agent = data["agent"].bytes(),
                     .event = {.kind = said["kind"].bytes(),
                               .payload = said["payload"].Canonical(),
                               .session_id = said["session_id"].bytes(),
                               .execution_id = said["execution_id"].bytes()}};
}

std::string ScopeOf(const Event& event) { return DataOf(event)["scope"].bytes(); }

std::string SinkOf(const Event& event) {
  return event.kind == EventDispatched::kKind ? DataOf(event)["sink"].bytes() : "";
}

absl::StatusOr<Json> LinkedRecord(std::string_view urn, const Event& first, const Event& last) {
  ABX_LET(Json record, Json::Parse(first.data));
  if (first.kind == kIssuedKind) return record;
  if (record["@id"].str() == urn) {
    ABX_LET(const Json end, Json::Parse(last.data));
    if (record["result"].is_null()) record.Set("result", "unknown");
    for (const auto& [name, value] : end.members()) record.Set(name, value);
    return record;
  }
  for (Json entity : record["prov:generated"].items()) {
    if (entity["@id"].str() == urn)
      return std::move(entity.Set("@context", RecordContext())
                           .Set("prov:wasGeneratedBy", Json::Object({{"@id", record["@id"]}})));
  }
  return absl::NotFoundError("");
}

}  // namespace agentbox
