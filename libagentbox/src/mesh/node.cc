// What is let in, and what goes out.

#include <ranges>

#include "mesh/mesh_impl.h"
#include "nostr/encryption.h"
#include "project/secrets.h"
#include "record/mesh_events.h"

namespace agentbox {
namespace {

constexpr uint64_t kClockSlackSeconds = 900;
// With the array around it, it must fit one WebSocket message.
constexpr size_t kMaxOwnBytes = (size_t{128} << 10) - 128;

absl::Status AddKeys(const Strings& texts, Node::Keys& keys) {
  for (const std::string& text : texts) {
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(text);
    ABX_TRY(Explain("a key of [mesh]", key.status()));
    keys.insert(key->hex());
  }
  return absl::OkStatus();
}

bool IsForUsFromAKnownKey(const Node& node, const NostrEvent& wrap) {
  if (!Has(wrap.Values("p"), node.own)) return false;
  const absl::StatusOr<NostrEvent> message = UnwrapMessage(node.identity(), wrap);
  return message.ok() && node.known.contains(message->pubkey);
}

// What is signed cannot be redacted, so it is refused.
bool HoldsASecret(const Redactor& redactor, const NostrEvent& event) {
  if (event.kind == kGiftWrapKind || event.IsEphemeral()) return false;
  std::string text = event.content;
  for (const Json& tag : event.tags.items()) {
    for (const Json& word : tag.items()) Append(text, '\n', word.str());
  }
  return redactor.Redact(text) != text &&
         Has(redactor.Find(text) | std::views::transform(&Finding::label), "SECRET");
}

}  // namespace

absl::StatusOr<Node> Node::Open(ProjectHandle project, State state, Journal journal, Slots slots) {
  const Manifest& manifest = project->manifest;
  RedactorOptions options = manifest.Redaction(PrivacyFilter::Policy::kStrict);
  std::ranges::move(KnownSecrets(manifest, state), std::back_inserter(options.secrets));
  ABX_LET(const Redactor redactor, Redactor::Create(options));
  ABX_LET(EventStore store, EventStore::Open(state.directory() / "mesh"));
  const std::string own = journal.identity().public_key().hex();
  Node node{std::move(project),
            std::move(state),
            std::move(journal),
            std::move(slots),
            std::move(store),
            redactor,
            own,
            {own}};
  const MeshSettings& mesh = node.settings();
  ABX_TRY(AddKeys(mesh.approvers, node.approvers));
  ABX_TRY(AddKeys(mesh.witnesses, node.witnesses));
  ABX_TRY(AddKeys(mesh.witness_for, node.witness_for));
  ABX_TRY(AddKeys(mesh.relay.allowed_pubkeys, node.known));
  for (const Keys* keys : {&node.approvers, &node.witnesses, &node.witness_for})
    node.known.insert(keys->begin(), keys->end());
  return node;
}

Strings Node::Peers() const {
  std::set<std::string> peers(settings().peer_relays.begin(), settings().peer_relays.end());
  peers.insert(settings().private_relays.begin(), settings().private_relays.end());
  return {peers.begin(), peers.end()};
}

std::string Node::WhyRefused(const NostrEvent& event, bool vouched) const {
  const RelaySettings& relay = settings().relay;
  const bool needed =
      event.pubkey == own || event.kind == kAnchorKind || event.kind == kCountersignatureKind;
  if (event.kind == kAuthKind ||
      (!needed && !relay.allowed_kinds.empty() && !Has(relay.allowed_kinds, event.kind)))
    return "blocked: that kind is not taken here";
  const bool admitted = relay.admits_anyone || known.contains(event.pubkey);
  if (!admitted && event.kind != kGiftWrapKind)
    return "restricted: that key is not on the allowlist";
  if (event.created_at > NowSeconds() + kClockSlackSeconds) return "invalid: it is from the future";
  if (event.HasExpired(NowSeconds())) return "invalid: it has expired";
  if (const absl::Status proven = event.Verify(); !proven.ok())
    return Cat("invalid: ", proven.message());
  if (!admitted && !vouched && !IsForUsFromAKnownKey(*this, event))
    return "auth-required: a gift wrap must come from a key on the allowlist";
  return HoldsASecret(redactor, event) ? "blocked: it holds what looks like a secret" : "";
}

absl::StatusOr<std::string> Node::Redact(const std::string& text) const {
  const Json parsed = Json::ParseOrNull(text, 32);
  const bool structured = parsed.is_object() || parsed.is_array();
  ABX_LET(const RedactedJson redacted,
          JsonRedactor::Foreign(redactor, structured ? parsed : Json(text)));
  return structured ? redacted.json() : Json::ParseOrNull(redacted.json()).bytes();
}

absl::StatusOr<NostrEvent> Node::Publish(NostrDraft draft) const {
  if (draft.content.size() > kMaxOwnBytes)
    return TooLarge("the event is over the limit of 128 KiB");
  ABX_LET(draft.content, Redact(draft.content));
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(redactor, draft.tags));
  ABX_LET(const Json tags, Json::Parse(redacted.json()));
  std::ranges::transform(tags.items(), draft.tags.begin(), &Json::strings);
  return PublishOwn(draft);
}

absl::StatusOr<NostrEvent> Node::PublishOwn(const NostrDraft& draft) const {
  ABX_LET(NostrEvent event, NostrEvent::Sign(identity(), draft));
  if (event.IsEphemeral()) return Invalid("an ephemeral event cannot wait in an outbox");
  // Of two within one second, the later must win.
  if (const std::string address = event.Address(); !address.empty()) {
    Filter same{
        .authors = Keys{own}, .kinds = std::set<uint64_t>{draft.kind}, .since = event.created_at};
    ABX_LET(const std::vector<NostrEvent> recent, store.Query(same));
    if (const auto old = std::ranges::find(recent, address, &NostrEvent::Address);
        old != recent.end()) {
      ABX_LET(event, NostrEvent::Sign(identity(), draft, old->created_at + 1));
    }
  }
  ABX_TRY(Post(event));
  return event;
}

absl::Status Node::Post(const NostrEvent& event) const {
  if (event.ToJson().Canonical().size() > kMaxOwnBytes)
    return TooLarge("the event is over the limit of 128 KiB");
  ABX_TRY(EventStream(journal, kMainStream).Append(MeshPublished{{event.id}, event.kind}));
  ABX_LET(const std::vector<EventStore::Fate> fates, store.Add({&event, 1}));
  if (fates[0] == EventStore::Fate::kDeleted)
    return Unready("a deletion covers that event; try again in a second");
  return absl::OkStatus();
}

}  // namespace agentbox
