#include "nostr/event.h"

#include <secp256k1_schnorrsig.h>

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {

NostrEvent NostrEvent::Unsigned(const PublicKey& author, const NostrDraft& draft,
                                uint64_t created_at) {
  NostrEvent event{.pubkey = author.hex(),
                   .created_at = created_at,
                   .kind = draft.kind,
                   .tags = draft.tags,
                   .content = draft.content};
  event.id = event.ComputeId();
  return event;
}

absl::StatusOr<NostrEvent> NostrEvent::Sign(const Identity& author, const NostrDraft& draft,
                                            uint64_t created_at) {
  NostrEvent event = Unsigned(author.public_key(), draft, created_at);
  ABX_LET(const std::string signature, author.Sign(FromHex(event.id).value_or("")));
  event.sig = ToHex(signature);
  // Through its text, which shows bytes that are not UTF-8.
  return Parse(event.ToJson().Canonical());
}

absl::StatusOr<NostrEvent> NostrEvent::From(const Json& json) {
  const auto is_tag = [](const Json& tag) {
    return !tag.items().empty() && std::ranges::all_of(tag.items(), &Json::is_string);
  };
  const Json& tags = json["tags"];
  const uint64_t kind = json["kind"].count().value_or(UINT64_MAX);
  if (!IsLowerHex(json["id"].str(), 64) || !IsLowerHex(json["pubkey"].str(), 64) ||
      !json["created_at"].count() || kind > UINT16_MAX || !json["content"].is_string() ||
      !tags.is_array() || !std::ranges::all_of(tags.items(), is_tag))
    return Invalid("that is not a Nostr event");
  if (tags.items().size() > kMaxTags) return TooLarge("it has more than the limit of 2,000 tags");
  return NostrEvent{Cat(json["id"].str()),       Cat(json["pubkey"].str()),
                    Cat(json["sig"].str()),      json["created_at"].count().value_or(0),
                    static_cast<uint16_t>(kind), tags,
                    Cat(json["content"].str())};
}

absl::StatusOr<NostrEvent> NostrEvent::Parse(std::string_view json) {
  ABX_LET(const Json parsed, Json::Parse(json, 8));
  return From(parsed);
}

// RFC 8785 escapes as nostr-tools does.
std::string NostrEvent::ComputeId() const {
  std::string text = Cat("[0,\"", pubkey, "\",", created_at, ',', kind, ',');
  tags.AppendCanonical(text);
  text += ',';
  Json(content).AppendCanonical(text);
  return Sha256Hex(text += ']');
}

absl::Status NostrEvent::Verify() const {
  if (id != ComputeId()) return Invalid("the id is not the event's hash");
  // Not through PublicKey, which would find the point twice.
  secp256k1_xonly_pubkey key;
  const bool good =
      IsLowerHex(sig, 128) &&
      secp256k1_xonly_pubkey_parse(secp256k1_context_static, &key,
                                   AsUnsigned(FromHex(pubkey).value_or(""))) == 1 &&
      secp256k1_schnorrsig_verify(secp256k1_context_static, AsUnsigned(FromHex(sig).value_or("")),
                                  AsUnsigned(FromHex(id).value_or("")), 32, &key) == 1;
  return good ? absl::OkStatus() : Invalid("the signature is wrong");
}

Json NostrEvent::ToJson() const {
  Json json;
  json.Set("content", content).Set("created_at", created_at).Set("id", id).Set("kind", kind);
  json.Set("pubkey", pubkey).Set("tags", tags);
  if (!sig.empty()) json.Set("sig", sig);
  return json;
}

std::vector<std::string_view> NostrEvent::Values(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Json& tag : tags.items()) {
    if (tag.items().size() > 1 && tag.items()[0].str() == name)
      values.push_back(tag.items()[1].str());
  }
  return values;
}

std::string NostrEvent::Tag(std::string_view name) const {
  const std::vector<std::string_view> values = Values(name);
  return values.empty() ? "" : Cat(values[0]);
}

std::string NostrEvent::Address() const {
  if (kind >= 30000 && kind < 40000) return Cat(kind, ':', pubkey, ':', Tag("d"));
  const bool replaceable = kind == 0 || kind == 3 || (kind >= 10000 && kind < 20000);
  return replaceable ? Cat(kind, ':', pubkey, ':') : "";
}

bool NostrEvent::HasExpired(uint64_t now) const {
  return ParseUint(Tag("expiration")).value_or(UINT64_MAX) <= now;
}

}  // namespace agentbox
