#include "identity/nip98.h"

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/json.h"

namespace agentbox {
namespace {

constexpr uint64_t kKind = 27235;

Hash IdOf(const Json& event) {
  return Sha256::Of(Json(Json::Array{0, event["pubkey"], event["created_at"], event["kind"],
                                     event["tags"], event["content"]})
                        .Canonical());
}

// Empty unless there is exactly one of that name.
std::string Tag(const Json& event, std::string_view name) {
  Strings values;
  for (const Json& tag : event["tags"].items()) {
    if (tag.items().size() >= 2 && tag.items()[0].str() == name)
      values.push_back(tag.items()[1].bytes());
  }
  return values.size() == 1 ? values[0] : "";
}

absl::Status Unproven(std::string_view why) {
  return absl::UnauthenticatedError(Cat("the NIP-98 event ", why));
}

}  // namespace

absl::StatusOr<std::string> SignRequest(const Identity& signer, const std::string& url,
                                        const std::string& method, std::string_view body) {
  // The nonce keeps two like requests in one second from looking like a replay.
  ABX_LET(const std::string nonce, RandomHex(8));
  Json::Array tags = {Json::Array{"u", url}, Json::Array{"method", method},
                      Json::Array{"nonce", nonce}};
  if (!body.empty()) tags.emplace_back(Json::Array{"payload", Sha256Hex(body)});
  Json event = Json::Object({{"pubkey", signer.public_key().hex()},
                             {"created_at", absl::ToUnixSeconds(absl::Now())},
                             {"kind", kKind},
                             {"tags", tags},
                             {"content", ""}});
  const Hash id = IdOf(event);
  ABX_LET(const std::string signature, signer.Sign(AsBytes(id)));
  return "Nostr " +
         ToBase64(event.Set("id", ToHex(AsBytes(id))).Set("sig", ToHex(signature)).Canonical());
}

absl::StatusOr<SignedRequest> SignedRequest::Open(std::string_view token, std::string_view url,
                                                  std::string_view method, absl::Time now) {
  const Json event = Json::ParseOrNull(FromBase64(Trim(token)).value_or(""), 4);
  if (event["kind"].count() != kKind || !IsLowerHex(event["pubkey"].str(), 64) ||
      !IsLowerHex(event["sig"].str(), 128))
    return Unproven("is malformed, or not of kind 27235");
  const auto made = static_cast<int64_t>(event["created_at"].count().value_or(0));
  if (absl::AbsDuration(now - absl::FromUnixSeconds(made)) > kWindow)
    return Unproven("is more than 60 seconds from this machine's time");
  if (Tag(event, "u") != url) return Unproven(Cat("is not for the URL ", url));
  if (Lower(Tag(event, "method")) != Lower(method)) return Unproven("is for another method");
  const absl::StatusOr<PublicKey> signer = PublicKey::Parse(event["pubkey"].str());
  const Hash id = IdOf(event);
  if (!signer.ok() || event["id"].str() != ToHex(AsBytes(id)) ||
      !signer->Verify(AsBytes(id), FromHex(event["sig"].str()).value_or("")).ok())
    return Unproven("has a wrong id or signature");
  return SignedRequest{*signer, event["sig"].bytes(), Lower(Tag(event, "payload"))};
}

bool SignedRequest::Covers(std::string_view body) const {
  return (body.empty() && payload.empty()) || payload == Sha256Hex(body);
}

}  // namespace agentbox
