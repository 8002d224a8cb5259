#pragma once

// The events of the slots. They are in the main stream, and the activities of a run's agent are in
// that run's stream too.

#include "agentbox/events.h"
#include "record/stream.h"

namespace agentbox {

// The JSON-LD context of activities and of resolved records.
Json RecordContext();

// Stands for that as a field.
struct ContextField {};
inline Json Encode(ContextField /*context*/, TextFilter& /*filter*/, Treat /*as*/) {
  return RecordContext();
}
inline void Decode(const Json& /*json*/, ContextField& /*context*/) {}

// A value that has passed its slot's policy, and so is written as it is.
class Admitted {
 public:
  Admitted() = default;
  friend Json Encode(const Admitted& admitted, TextFilter& /*filter*/, Treat /*as*/) {
    return admitted.value_;
  }

 private:
  friend class SlotCall;
  explicit Admitted(Json value) : value_(std::move(value)) {}

  Json value_;
};

// What an activity made or used. It has only the fields that apply to it.
struct Entity {
  Omitted<std::string> id = {};            // Its URN. With it, `@type` is `prov:Entity`.
  Omitted<Fixed> sha256 = {};              // The digest of a memory's value or a resource's body.
  Omitted<std::string> path = {};          // A resource's path in the pod.
  Omitted<std::string> content_type = {};  // That resource's type.
  Omitted<std::string> actor = {};         // Who claimed a bead.
  Omitted<std::string> agent = {};         // The name of the agent that was spawned.

  Treat treat_id = Treat::kText;
};
void Fields(auto& field, Like<Entity> auto& entity) {
  field("@id", entity.id, entity.treat_id);
  if (entity.id) field("@type", Fixed{"prov:Entity"});
  field("sha256", entity.sha256);
  field("path", entity.path);
  field("contentType", entity.content_type);
  field("actor", entity.actor);
  field("agent", entity.agent);
}

// A link to something else.
struct Reference {
  Fixed id;  // Its DID or its URN.
};
void Fields(auto& field, Like<Reference> auto& reference) { field("@id", reference.id); }

// Who wrote to a slot.
struct SlotWriter {
  Fixed id;                      // Its DID.
  Omitted<Reference> principal;  // Who signed its mandate.
};
void Fields(auto& field, Like<SlotWriter> auto& writer) {
  field("@id", writer.id);
  field("prov:actedOnBehalfOf", writer.principal);
}

// A write to a slot, as a `prov:Activity` in JSON-LD. It is on disk before the write happens.
// Each thing that it made or used has those of `@id`, `@type`, `sha256`, `path`, `contentType`,
// `actor` and `agent` that apply.
struct SlotActivity {
  static constexpr std::string_view kKind = "activity";
  Omitted<Fixed> id;                       // Its URN, from all else but the signature.
  Fixed slot;                              // Such as `memory` or `pods`.
  Fixed operation;                         // Such as `store`, `write` or `delete`.
  Fixed scope;                             // The scope that was written to.
  SlotWriter writer;                       // Who wrote, and on whose behalf.
  Omitted<Reference> mandate;              // The mandate under which it did.
  Omitted<std::vector<Entity>> generated;  // What it made.
  Omitted<std::vector<Entity>> used;       // What it changed or relied on.
  absl::Time started;                      // When the call began.
  Omitted<absl::Time> ended;               // When it ended, if no `activity.end` follows.
  Omitted<Fixed> result;                   // `stored`, if no `activity.end` follows.
  bool redacted = false;                   // Whether redaction changed what was written.
  Omitted<std::string> degraded;           // Why the second stage was left out, if it was.
  Fixed nonce;                             // Tells equal writes apart.
  Omitted<Fixed> signature;                // Of the URN's digest, if the writer's key is held here.
};
void Fields(auto& field, Like<SlotActivity> auto& activity) {
  field("@context", ContextField());
  field("@id", activity.id);
  field("@type", Fixed{"prov:Activity"});
  field("slot", activity.slot);
  field("operation", activity.operation);
  field("scope", activity.scope);
  field("prov:wasAssociatedWith", activity.writer);
  field("mandate", activity.mandate);
  field("prov:generated", activity.generated);
  field("prov:used", activity.used);
  field("prov:startedAtTime", activity.started);
  field("prov:endedAtTime", activity.ended);
  field("result", activity.result);
  field("redacted", activity.redacted);
  field("degraded", activity.degraded);
  field("nonce", activity.nonce);
  field("signature", activity.signature);
}

// How a write to a slot went.
struct ActivityEnded {
  static constexpr std::string_view kKind = "activity.end";
  Fixed id;                                // The activity's URN.
  Fixed scope;                             // The scope that was written to.
  absl::Time ended;                        // When the adapter returned.
  Fixed result;                            // `stored`, `failed`, or `unknown` without an answer.
  Omitted<std::string> error;              // Why it was not stored, cut at 1 KiB.
  Omitted<std::vector<Entity>> generated;  // What the adapter itself named.
};
void Fields(auto& field, const ActivityEnded& end) {
  field("@id", end.id);
  field("scope", end.scope);
  field("prov:endedAtTime", end.ended);
  field("result", end.result);
  field("error", end.error);
  field("prov:generated", end.generated);
}

// Claimed: an agent or a host announced something through the events slot.
struct EventDispatched {
  static constexpr std::string_view kKind = "event";
  static constexpr Source kSource = Source::kClaimed;
  Omitted<Fixed> id;          // Its URN, from all else.
  absl::Time ts;              // When it was dispatched.
  Fixed agent;                // The DID of who did that.
  Admitted kind;              // Its own kind, as that party named it.
  Admitted payload;           // Any JSON, redacted under the slot's policy.
  Admitted session_id;        // As given, or null.
  Admitted execution_id;      // As given, or null.
  std::optional<Fixed> sink;  // The sink that is to get it.
  Fixed scope;                // The scope that it belongs to.
  Fixed nonce;                // Tells equal events apart.
  ABX_FIELDS(id, ts, agent, kind, payload, session_id, execution_id, sink, scope, nonce)
};

// Claimed: a record was imported from a chained log.
struct EventImported {
  static constexpr std::string_view kKind = "event.imported";
  static constexpr Source kSource = Source::kClaimed;
  Omitted<Fixed> id;  // Its URN.
  Admitted line;      // Its line, exactly as the log has it.
  ABX_FIELDS(id, line)
};

// One of those last two, as the slot shows it. Nothing for an event of another kind.
std::optional<EventRecord> ToRecord(const Event& event);
// Each is empty if the event names none.
std::string ScopeOf(const Event& event);
std::string SinkOf(const Event& event);
// The credential, activity, payment or generated entity that `urn` names, from the first and the
// last event that are filed under it. NotFound if it is none of those.
absl::StatusOr<Json> LinkedRecord(std::string_view urn, const Event& first, const Event& last);

}  // namespace agentbox
