// From a URN to its record, as JSON-LD.

#include "agentbox/urn.h"
#include "slots/authorizer.h"

namespace agentbox {
namespace {

// `record` with its terms in our vocabulary. What users wrote is kept whole, as JSON literals.
absl::StatusOr<Json> Linked(std::string_view urn, std::string_view type, std::string_view record) {
  ABX_LET(const Json plain, Json::Parse(record));
  Json context = RecordContext();
  Json linked = Json::Object({{"@id", urn}, {"@type", type}});
  for (const auto& [name, value] : plain.members()) {
    const bool link = Has(std::array{"parent_id", "blockers", "agent"}, name);
    // Text that is not UTF-8 has a marked form, which is an object.
    const bool literal = Has(std::array{"value", "payload", "tags"}, name) || value.is_object();
    if (name == "id" || name == "urn" || (value.is_null() && !literal)) continue;
    if (link || literal) context.Set(name, Json::Object({{"@type", link ? "@id" : "@json"}}));
    linked.Set(name, value);
  }
  return std::move(linked.Set("@context", context));
}

absl::StatusOr<Json> ResolveMemory(const Memory& memory, const Urn& urn) {
  const size_t dot = urn.local().find('.');
  if (dot == std::string::npos) return absl::NotFoundError("");
  const std::string space = urn.local().substr(0, dot);
  // The key is in the URN, unless that could not hold it.
  std::optional<MemoryRecord> record =
      memory.Get(urn.local().substr(dot + 1), space).value_or(std::nullopt);
  if (!record) {
    ABX_LET(const Strings keys, memory.List(space));
    for (const std::string& key : keys) {
      if (MemoryUrn(space, key) != urn.ToString()) continue;
      ABX_LET(record, memory.Get(key, space));
    }
  }
  if (!record) return absl::NotFoundError("");
  return Linked(urn.ToString(), "Memory", record->ToJson());
}

absl::StatusOr<Json> ResolveAgent(const Orchestrator& orchestrator, const std::string& urn) {
  ABX_LET(const std::vector<SpawnedAgent> agents, orchestrator.List());
  for (const SpawnedAgent& agent : agents) {
    if (agent.id == urn)
      return Linked(
          urn, "prov:SoftwareAgent",
          Json::Object({{"status", agent.status}, {"run", OrNull(agent.run)}}).Canonical());
  }
  return absl::NotFoundError("");
}

absl::StatusOr<Json> ResolveInJournal(const SlotAuthorizer& authorizer, const std::string& urn) {
  // An activity's end may still be queued.
  authorizer.journal().committer().Flush().IgnoreError();
  ABX_LET(auto events, authorizer.journal().Named(urn + ' '));
  // The journal is the owner's, who reads all of it but means this project's record if it has one.
  const auto is_hidden = [&authorizer](const auto& named) {
    return !authorizer.Sees(named.second);
  };
  if (!authorizer.is_owner() || !std::ranges::all_of(events, is_hidden))
    std::erase_if(events, is_hidden);
  if (events.empty()) return absl::NotFoundError("");
  if (events.front().first != events.back().first)
    return Unready("two different records share ", urn, "; find them in the journal");
  const Event& first = events.front().second;
  if (const std::optional<EventRecord> record = ToRecord(first))
    return Linked(urn, "Event", record->ToJson());
  return LinkedRecord(urn, first, events.back().second);
}

}  // namespace

absl::StatusOr<std::string> Slots::Resolve(std::string_view urn) const {
  ABX_LET(const Urn name, Urn::Parse(Trim(urn)));
  const std::string whole = name.ToString();
  absl::StatusOr<Json> record = absl::NotFoundError("");
  if (name.kind() == "memory") {
    record = ResolveMemory(memory(), name);
  } else if (name.kind() == "bead") {
    const absl::StatusOr<Bead> bead = beads().Show(whole);
    record = bead.ok() ? Linked(whole, "Bead", bead->ToJson()) : bead.status();
  } else if (name.kind() == "agent") {
    record = ResolveAgent(orchestrator(), whole);
  }
  // The rest is the journal's, which others than the owner read as they do events.
  if (absl::IsNotFound(record.status())) {
    if (!authorizer_->is_owner()) ABX_TRY(authorizer_->ToRead(Slot::kEvents).status());
    record = ResolveInJournal(*authorizer_, whole);
  }
  if (absl::IsNotFound(record.status())) return NotFound("there is no record of ", whole);
  ABX_TRY(record.status());
  return record->Canonical();
}

}  // namespace agentbox
