// What is done about an event once it is stored.

#include "base/timestamp.h"
#include "mesh/mesh_impl.h"
#include "nostr/encryption.h"

namespace agentbox {
namespace {

constexpr size_t kBatch = 1000;

absl::Status Deliver(const Node& node, const NostrEvent& event) {
  if (event.pubkey == node.own || !Has(event.Values("p"), node.own) || event.kind == kAnchorKind ||
      event.kind == kCountersignatureKind)
    return absl::OkStatus();
  ABX_LET(const NostrEvent said,
          event.kind == kGiftWrapKind ? UnwrapMessage(node.identity(), event) : event);
  Json notice = Json::Object(
      {{"@context", "https://www.w3.org/ns/activitystreams"},
       {"type", "Announce"},
       {"actor", "did:nostr:" + said.pubkey},
       {"target", node.identity().did()},
       {"published", FormatTimestamp(absl::FromUnixSeconds(static_cast<int64_t>(said.created_at)))},
       {"object", Json::Object({{"@type", "Note"},
                                {"content", said.content},
                                {"id", "urn:nostr:event:" + event.id}})}});
  // The signed event comes along only if redaction would leave it whole.
  const std::string whole = event.ToJson().Canonical();
  if (node.Redact(whole).value_or("") == whole) notice.Set("x:nostrEvent", event.ToJson());
  return node.slots.pods()
      .Write(Cat("/events/inbox/", event.id, ".json"), notice.Canonical(), "application/ld+json",
             {.if_absent = true})
      .status();
}

absl::Status Answer(const Node& node, const NostrEvent& event) {
  if (event.kind == kAnchorKind) return Countersign(node, event);
  return event.kind == kDecisionKind ? HandleDecision(node, event) : absl::OkStatus();
}

// An event that `act` cannot deal with is passed over, unless a later try may do better.
absl::Status Follow(const Node& node, std::string_view cursor,
                    absl::Status (*act)(const Node&, const NostrEvent&)) {
  ABX_LET(const std::string noted, node.store.Note(cursor));
  const uint64_t before = ParseUint(noted).value_or(0);
  uint64_t done = before;
  const std::string addressed = Cat(R"(["p",")", node.own);
  absl::Status status;
  for (size_t count = kBatch; count == kBatch && status.ok();) {
    ABX_LET(const std::vector<EventStore::Stored> next, node.store.After(done, kBatch));
    count = next.size();
    for (const auto& [number, origin, json] : next) {
      if (Contains(json, addressed) || Contains(json, R"("kind":31403)")) {
        const absl::StatusOr<NostrEvent> event = NostrEvent::Parse(json);
        const absl::Status acted = event.ok() ? act(node, *event) : event.status();
        if (absl::IsUnavailable(acted) || absl::IsResourceExhausted(acted)) status = acted;
      }
      if (!status.ok()) break;
      done = number;
    }
  }
  if (done != before) status.Update(node.store.SetNote(cursor, Cat(done)));
  return status;
}

}  // namespace

absl::Status HandleArrivals(const Node& node, const Deadline& deadline) {
  const absl::StatusOr<UniqueFd> lock =
      LockFile(node.state.directory() / "mesh/heed.lock", deadline);
  if (!lock.ok()) return absl::IsDeadlineExceeded(lock.status()) ? absl::OkStatus() : lock.status();
  absl::Status status;
  if (!node.approvers.empty() || !node.witness_for.empty())
    status = Follow(node, "answered", Answer);
  status.Update(Follow(node, "delivered", Deliver));
  return status;
}

}  // namespace agentbox
