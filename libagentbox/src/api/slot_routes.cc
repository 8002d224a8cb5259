// Memory, beads, and the records behind URNs.

#include "api/app.h"
#include "base/encoding.h"
#include "manifest/scope.h"
#include "record/slot_events.h"

namespace agentbox {
namespace {

std::string SpaceOf(const Call& call) { return call.Text("namespace", "default"); }

void Flash(const Call& call, const MemoryRecord& record, std::string_view action) {
  if (call.app.beacon)
    call.app.beacon->Post(
        Json::Object({{"key", record.key}, {"namespace", record.space}, {"action", action}}));
}

absl::StatusOr<std::vector<float>> VectorOf(const Call& call) {
  return call["vector"].is_null() ? std::vector<float>()
                                  : Memory::ParseVector(call["vector"].Canonical());
}

absl::StatusOr<Reply> Store(Call& call) {
  ABX_LET(std::vector<float> vector, VectorOf(call));
  ABX_LET(const std::vector<MemoryRecord> stored,
          call.slots().memory().StoreAll(
              {{call.Text("key"), call["value"].Canonical(), std::move(vector)}}, SpaceOf(call)));
  Flash(call, stored[0], "store");
  return TextReply(stored[0].ToJson());
}

absl::StatusOr<Reply> Retrieve(Call& call) {
  ABX_LET(const auto record, call.slots().memory().Get(call.Text("key"), SpaceOf(call)));
  if (!record) return NotFound("there is no such memory");
  Flash(call, *record, "retrieve");
  return TextReply(record->ToJson());
}

absl::StatusOr<Reply> Forget(Call& call) {
  ABX_LET(const bool deleted, call.slots().memory().Delete(call.Text("key"), SpaceOf(call)));
  if (!deleted) return NotFound("there is no such memory");
  return Reply();
}

absl::StatusOr<Reply> Search(Call& call) {
  ABX_LET(std::vector<float> vector, VectorOf(call));
  ABX_LET(const std::vector<MemoryRecord> found,
          call.slots().memory().Search({call.Text("query"), std::move(vector), SpaceOf(call),
                                        call["limit"].count().value_or(10)}));
  Json::Array results;
  for (const MemoryRecord& record : found) {
    if (results.size() < 5) Flash(call, record, "search");
    results.push_back(Parsed(record.ToJson()));
  }
  return ObjectReply({{"namespace", SpaceOf(call)}, {"results", results}});
}

absl::StatusOr<Reply> ListKeys(Call& call) {
  ABX_LET(const Strings all, call.slots().memory().List(SpaceOf(call)));
  ABX_LET(const Page page, Page::Of(call, all.size()));
  Json::Array keys;
  for (size_t i = page.first; i < page.end; ++i) keys.emplace_back(all[i]);
  return ObjectReply({{"namespace", SpaceOf(call)},
                      {"items", Json::Object({{"keys", keys}})},
                      {"next", page.next}});
}

absl::StatusOr<Reply> BeadReply(const absl::StatusOr<Bead>& bead) {
  ABX_TRY(bead.status());
  return TextReply(bead->ToJson());
}

absl::StatusOr<Reply> CreateUnder(const Call& call, const std::string& parent) {
  const auto priority =
      static_cast<uint32_t>(std::min<uint64_t>(call["priority"].count().value_or(1), UINT32_MAX));
  return BeadReply(call.slots().beads().Create(
      {call.Text("title"), parent, priority,
       call["tags"].is_null() ? "{}" : call["tags"].Canonical(), call.Text("actor")}));
}

absl::StatusOr<Reply> CreateEpic(Call& call) { return CreateUnder(call, ""); }
absl::StatusOr<Reply> CreateChild(Call& call) { return CreateUnder(call, call.Text("parent_id")); }
absl::StatusOr<Reply> Show(Call& call) {
  return BeadReply(call.slots().beads().Show(call.Text("id")));
}

absl::StatusOr<Reply> Claim(Call& call) {
  const absl::StatusOr<Bead> bead = call.slots().beads().Claim(call.Text("id"), call.Text("actor"));
  return absl::IsAborted(bead.status())
             ? Problem(409, "already-claimed", Cat(bead.status().message()))
             : BeadReply(bead);
}

absl::StatusOr<Reply> Close(Call& call) {
  return BeadReply(call.slots().beads().Close(call.Text("id"), call.Text("outcome", "done")));
}

absl::StatusOr<Reply> Depend(Call& call) {
  ABX_LET(const Bead bead, call.slots().beads().Depend(call.Text("id"), call.Text("blocker_id")));
  return ObjectReply(
      {{"child_id", bead.id}, {"blocker_id", call["blocker_id"]}, {"type", "blocks"}});
}

using BeadQuery = decltype(&Beads::List);

absl::StatusOr<Json> BeadPage(const Call& call, BeadQuery query) {
  ABX_LET(const std::vector<Bead> all, (call.slots().beads().*query)(call.Text("parent_id")));
  ABX_LET(const Page page, Page::Of(call, all.size(), 1000));
  Json::Array beads;
  for (size_t i = page.first; i < page.end; ++i) beads.push_back(Parsed(all[i].ToJson()));
  return Json::Object({{"beads", beads},
                       {"count", beads.size()},
                       {"timestamp", absl::ToUnixMillis(absl::Now())},
                       {"next", page.next}});
}

absl::StatusOr<Reply> ListBeads(Call& call) {
  ABX_LET(const Json page, BeadPage(call, &Beads::Ready));
  return JsonReply(page);
}

template <BeadQuery kQuery>
absl::StatusOr<Reply> BeadArray(Call& call) {
  ABX_LET(const Json page, BeadPage(call, kQuery));
  Reply reply = JsonReply(page["beads"]);
  if (!page["next"].is_null()) {
    reply.fields.emplace_back("Link",
                              Cat("<?parent_id=", PercentEncode(call.Text("parent_id"), "_-"),
                                  "&cursor=", page["next"].Canonical(), R"(>; rel="next")"));
  }
  return reply;
}

absl::StatusOr<Reply> Resolve(Call& call) {
  const std::string name = call.Text("name");
  if (name.starts_with("did:")) {
    ABX_LET(const PublicKey key, PublicKey::Parse(name));
    return TextReply(key.DidDocument(), "application/ld+json");
  }
  absl::StatusOr<std::string> record = call.slots().Resolve(name);
  if (absl::IsInvalidArgument(record.status()))
    return Problem(400, "malformed-uri", Cat(record.status().message()));
  ABX_TRY(record.status());
  return TextReply(*std::move(record), "application/ld+json");
}

// Backwards through the journal. The cursor is the position before which to look.
absl::StatusOr<Reply> ListActivities(Call& call) {
  constexpr uint64_t kWindow = 500;
  constexpr uint64_t kReach = 50000;
  ABX_LET(const Page page, Page::Of(call, SIZE_MAX / 2, 20));
  ABX_LET(const uint64_t size, call.slots().events().End());
  const uint64_t start = std::min(call["cursor"].count().value_or(size), size);
  const std::string about = call["about"].is_null() ? "" : call["about"].Canonical();
  const size_t most = page.end - page.first;
  const Strings granted = GrantedScopes(call.app.runtime.project());
  const auto is_shown = [&](const Event& event) {
    if (event.kind != SlotActivity::kKind || !Contains(event.data, about)) return false;
    if (call.caller.standing == Caller::Standing::kOwner) return true;
    const std::string scope = ScopeOf(event);
    return Has(granted, scope.empty() ? kSharedScope : scope);
  };
  Json::Array activities;
  uint64_t end = start;
  while (end > 0 && start - end < kReach && activities.size() < most) {
    std::vector<Event> found;
    const uint64_t first = end - std::min(end, kWindow);
    ABX_TRY(call.app.runtime.journal().Read(kMainStream, first, [&](const Event& event) {
      if (is_shown(event)) found.push_back(event);
      return event.seq + 1 < end;
    }));
    end = first;
    for (; !found.empty() && activities.size() < most; found.pop_back()) {
      activities.push_back(Parsed(found.back().data));
      if (activities.size() == most) end = found.back().seq;
    }
  }
  return ObjectReply({{"activities", activities}, {"next", end > 0 ? Json(end) : Json()}});
}

constexpr std::string_view kMemory = "namespace:s key:s value:* urn:s stored_at:s";
constexpr std::string_view kNewBead = "title:s priority?:n actor?:s tags?:o";
constexpr std::string_view kBead = "id:s title:s status:s priority:n";

// clang-format off
constexpr auto kSlotRoutes = std::to_array<Route>({
  {"POST", "/v1/memory", "memory:write", "Stores a memory", "key:s value:* namespace?:s vector?:a", kMemory, Store, 201},
  {"GET", "/v1/memory", "memory:read", "A namespace's keys", "namespace?:s limit?:n cursor?:n", "namespace:s items:o next?:n", ListKeys},
  {"POST", "/v1/memory/search", "memory:read", "Finds memories", "query?:s vector?:a namespace?:s limit?:n", "namespace:s results:a", Search},
  {"GET", "/v1/memory/{key}", "memory:read", "One memory", "namespace?:s", kMemory, Retrieve},
  {"DELETE", "/v1/memory/{key}", "memory:write", "Deletes it", "namespace?:s", "", Forget, 204},
  {"GET", "/v1/beads", "beads:read", "The beads that are ready", "parent_id?:s limit?:n cursor?:n", "beads:a count:n timestamp:n next?:n", ListBeads},
  {"GET", "/v1/beads/ready", "beads:read", "The same as an array, paged by a Link header", "parent_id?:s limit?:n cursor?:n", "[]", BeadArray<&Beads::Ready>},
  {"GET", "/v1/beads/unclosed", "beads:read", "Likewise, those that are not closed", "parent_id?:s limit?:n cursor?:n", "[]", BeadArray<&Beads::List>},
  {"POST", "/v1/beads/epics", "beads:write", "Makes an epic", kNewBead, kBead, CreateEpic, 201},
  {"POST", "/v1/beads/children", "beads:write", "Makes a child", "parent_id:s title:s priority?:n actor?:s tags?:o", kBead, CreateChild, 201},
  {"POST", "/v1/beads/{parent_id}/children", "beads:write", "The same", kNewBead, kBead, CreateChild, 201},
  {"GET", "/v1/beads/{id}", "beads:read", "One bead", "", kBead, Show},
  {"POST", "/v1/beads/{id}/claim", "beads:write", "Claims it", "actor?:s", kBead, Claim},
  {"POST", "/v1/beads/{id}/close", "beads:write", "Closes it", "outcome?:s", kBead, Close},
  {"POST", "/v1/beads/{id}/deps", "beads:write", "Has it wait for another", "blocker_id:s", "child_id:s blocker_id:s type:s", Depend, 201},
  {"GET", "/v1/uri/{name}", "events:read", "The record of a URN, or a DID's document", "", "=application/ld+json", Resolve},
  {"GET", "/v1/activities", "events:read", "Activities, newest first, that name a URN or a DID", "about?:s limit?:n cursor?:n",
   "activities:a next?:n", ListActivities},
});
// clang-format on

}  // namespace

std::span<const Route> SlotRoutes() { return kSlotRoutes; }

}  // namespace agentbox
