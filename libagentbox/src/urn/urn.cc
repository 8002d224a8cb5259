#include "agentbox/urn.h"

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/json.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

using enum UrnKind::Scope;

constexpr std::array<UrnKind, 18> kKinds = {{
    {"pod", kRequired, true},
    {"envelope", kRequired, true},
    {"credential", kRequired, true},
    {"mandate", kRequired, true},
    {"receipt", kRequired, true},
    {"activity", kRequired, true},
    {"event", kRequired, true},
    {"bead", kRequired, true},
    {"dataset", kRequired, false},
    {"memory", kOptional, false},
    {"thing", kOptional, false},
    {"agent", kOptional, false},
    {"mcp", kNever, false},
    {"skill", kNever, false},
    {"adr", kNever, false},
    {"prd", kNever, false},
    {"ddd", kNever, false},
    {"meta", kNever, false},
}};

constexpr std::string_view kPrefix = "urn:agentbox:";
constexpr std::string_view kAddressPrefix = "sha256-12-";
constexpr size_t kAddressDigits = 12;
constexpr std::string_view kSlugPunctuation = "._-";
constexpr size_t kMaxSlug = 96;

absl::StatusOr<UrnKind> FindKind(std::string_view name) {
  std::vector<std::string_view> names;
  for (const UrnKind& kind : kKinds) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  return NotFound("'", name, "' is not a kind of URN; use one of: ", Join(names, ", "));
}

// The ecosystem replaces UTF-16 code units, so a character beyond the BMP gives two underscores.
std::string Slug(std::string_view name) {
  std::string slug;
  while (!name.empty() && slug.size() < kMaxSlug) {
    const Rune rune = DecodeRune(name);
    if (IsWord(name.substr(0, 1), kSlugPunctuation)) {
      slug += name[0];
    } else {
      slug += rune.value > 0xffff ? "__" : "_";
    }
    name.remove_prefix(std::max<size_t>(rune.size, 1));
  }
  return slug.substr(0, kMaxSlug);
}

// Owners are not checked against the curve: 64 zeros stand for "no identity".
absl::StatusOr<std::string> OwnerHex(std::string_view owner) {
  if (const std::optional<Bech32> npub = Bech32::Parse(owner); npub && owner.starts_with("npub1")) {
    const std::string bytes = npub->Bytes().value_or("");
    if (npub->prefix == "npub" && bytes.size() == 32) return ToHex(bytes);
  }
  Consume(owner, "did:nostr:");
  if (IsLowerHex(owner, 64)) return std::string(owner);
  return Invalid("the owner must be 64 hex digits, a did:nostr or an npub, all in lower case");
}

absl::StatusOr<std::string> LocalPart(const UrnKind& kind, const UrnRequest& request) {
  if (!kind.content_addressed) {
    if (request.name.empty()) return Invalid("a URN of kind ", kind.name, " needs a name");
    return Slug(request.name);
  }
  if (!request.payload) return Invalid("a URN of kind ", kind.name, " needs a JSON payload");
  const absl::StatusOr<Json> payload = Json::Parse(*request.payload);
  if (!payload.ok()) return Explain("the payload", payload.status());
  const std::string digest = Sha256Hex(payload->Canonical());
  return Cat(kAddressPrefix, digest.substr(0, kAddressDigits));
}

}  // namespace

std::vector<UrnKind> Urn::Kinds() { return {kKinds.begin(), kKinds.end()}; }

absl::StatusOr<Urn> Urn::Mint(const UrnRequest& request) {
  ABX_LET(const UrnKind kind, FindKind(request.kind));
  ABX_LET(const std::string local, LocalPart(kind, request));
  if (request.owner.empty() && kind.scope == kRequired) {
    return Invalid("a URN of kind ", kind.name, " needs an owner");
  }
  if (request.owner.empty() || kind.scope == kNever) return Urn(kind.name, "", local);
  ABX_LET(const std::string owner, OwnerHex(request.owner));
  return Urn(kind.name, owner, local);
}

absl::StatusOr<Urn> Urn::Parse(std::string_view text) {
  const bool prefixed = Consume(text, kPrefix);
  const std::vector<std::string_view> parts = Split(text, ':');
  if (!prefixed || parts.size() < 2 || parts.size() > 3) {
    return Invalid("not a URN; the form is urn:agentbox:KIND[:OWNER]:LOCAL");
  }
  ABX_LET(const UrnKind kind, FindKind(parts[0]));
  const bool scoped = parts.size() == 3;
  if (kind.scope == (scoped ? kNever : kRequired)) {
    return Invalid("a URN of kind ", kind.name, scoped ? " has no owner" : " needs an owner");
  }
  if (scoped && !IsLowerHex(parts[1], 64)) {
    return Invalid("a URN's owner must be 64 lower-case hex digits");
  }
  std::string_view local = parts.back();
  if (kind.content_addressed) {
    if (!Consume(local, kAddressPrefix) || !IsLowerHex(local, kAddressDigits)) {
      return Invalid("a URN of kind ", kind.name,
                     " ends in sha256-12- and 12 lower-case hex digits");
    }
  } else if (!IsWord(local, kSlugPunctuation) || local.size() > kMaxSlug) {
    return Invalid("a URN of kind ", kind.name, " ends in 1 to 96 of A-Z a-z 0-9 . _ -");
  }
  return Urn(kind.name, scoped ? parts[1] : "", parts.back());
}

std::string Urn::ToString() const {
  return Cat(kPrefix, kind_, ':', owner_, owner_.empty() ? "" : ":", local_);
}

std::string Urn::ToJson() const {
  return Json::Object(
             {{"urn", ToString()}, {"kind", kind_}, {"owner", OrNull(owner_)}, {"local", local_}})
      .Canonical();
}

}  // namespace agentbox
