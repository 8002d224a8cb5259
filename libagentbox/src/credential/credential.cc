#include "agentbox/credential.h"

#include "agentbox/urn.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "credential/data_integrity.h"
#include "credential/mandate.h"

namespace agentbox {
namespace {

constexpr std::string_view kBaseType = "VerifiableCredential";
constexpr std::string_view kMandateType = "AgentMandate";

absl::StatusOr<Credential> Sign(const Identity& issuer, std::string_view type, const Json& claims,
                                std::optional<absl::Duration> valid_for) {
  if (valid_for && (*valid_for <= absl::ZeroDuration() || *valid_for > absl::Hours(876600)))
    return Invalid("a credential's term is more than nothing and at most 100 years");
  const absl::Time now = NowInMillis();
  Json document =
      Json::Object({{"@context", Json::Array{"https://www.w3.org/ns/credentials/v2",
                                             Json::Object({{"@vocab", kVocabulary}})}},
                    {"type", type.empty() ? Json::Array{kBaseType} : Json::Array{kBaseType, type}},
                    {"issuer", issuer.did()},
                    {"validFrom", FormatTimestamp(now)},
                    {"credentialSubject", claims}});
  if (valid_for) document.Set("validUntil", FormatTimestamp(now + *valid_for));
  // The dates are named too, so that revoking one does not revoke the next with the same claims.
  ABX_LET(const Urn id, Urn::Mint({.kind = type == kMandateType ? "mandate" : "credential",
                                   .owner = issuer.did(),
                                   .payload = document.Canonical()}));
  ABX_LET(document, WithProof(issuer, document.Set("id", id.ToString()), now));
  return Credential::Parse(document.Canonical());
}

bool IsAction(std::string_view action) {
  if (action == kReceiptsAction) return true;
  constexpr std::array kSlots = {"memory", "pods", "beads", "events", "orchestrator"};
  const std::string_view slot = action.substr(0, action.find(':'));
  action.remove_prefix(slot.size());
  if (!Has(kSlots, slot) || !(Consume(action, ":read") || Consume(action, ":write"))) return false;
  if (slot == "memory" && Consume(action, ":")) return IsWord(action, "_-");
  return action.empty() || (slot == "pods" && action.starts_with(":/") && IsUtf8(action));
}

}  // namespace

absl::StatusOr<Credential> Credential::Issue(const Identity& issuer,
                                             const CredentialRequest& request) {
  if (request.type == kMandateType) return Invalid("issue a mandate as one, with its actions");
  if (!request.type.empty() && !IsWord(request.type, ""))
    return Invalid("a credential's type is letters and digits, such as ReviewCredential");
  const absl::StatusOr<Json> claims = Json::Parse(request.claims, kMaxJsonDepth - 8);
  ABX_TRY(Explain("the claims", claims.status()));
  if (claims->members().empty()) return Invalid("the claims must be a JSON object with a member");
  return Sign(issuer, request.type, *claims, request.valid_for);
}

absl::StatusOr<Credential> Credential::Issue(const Identity& issuer,
                                             const MandateRequest& request) {
  ABX_LET(const PublicKey holder, PublicKey::Parse(request.holder));
  if (request.actions.empty() || !std::ranges::all_of(request.actions, IsAction)) {
    return Invalid(
        "a mandate needs actions such as memory:read, memory:write:NAMESPACE, pods:write:/PATH/ or "
        "receipts");
  }
  Json claims = Json::Object({{"id", holder.did()}, {"actions", request.actions}});
  if (!request.run.empty()) claims.Set("run", request.run);
  return Sign(issuer, kMandateType, claims, request.valid_for);
}

absl::StatusOr<Credential> Credential::Parse(std::string_view json) {
  if (json.size() > kMaxBytes) return TooLarge("the credential is over the limit of 256 KiB");
  const absl::StatusOr<Json> document = Json::Parse(DecodeText(json));
  ABX_TRY(Explain("not a credential", document.status()));
  const Json& type = (*document)["type"];
  if (type.str() != kBaseType && !Has(type.strings(), kBaseType))
    return Invalid("not a credential: its type does not include ", kBaseType);
  const absl::StatusOr<PublicKey> signer = CheckProof(*document);
  ABX_TRY(Explain("the credential does not verify", signer.status()));
  return Credential(document->Canonical(), (*document)["id"].bytes(), *signer);
}

absl::Status Credential::CheckAt(absl::Time time) const {
  const Json document = Json::ParseOrNull(json_);
  const Json& issuer = document["issuer"];
  if (KeyOfDid(issuer.is_object() ? issuer["id"].str() : issuer.str()) != signer_)
    return Refused("the credential was signed by ", signer_.did(), ", which is not its issuer");
  // A date that cannot be read is never met.
  if (const Json& from = document["validFrom"];
      !from.is_null() && time < ParseTimestamp(from.str()).value_or(absl::InfiniteFuture())) {
    return Refused("the credential is not valid before ", from.Canonical());
  }
  if (const Json& until = document["validUntil"];
      !until.is_null() && time >= ParseTimestamp(until.str()).value_or(absl::InfinitePast())) {
    return Refused("the credential expired at ", until.Canonical());
  }
  return absl::OkStatus();
}

Mandate::Mandate(const Credential& credential) {
  const Json document = Json::ParseOrNull(credential.json());
  if (!Has(document["type"].strings(), kMandateType)) return;
  const Json& claims = document["credentialSubject"];
  holder = claims["id"].bytes();
  actions = claims["actions"].strings();
  run = claims["run"].bytes();
}

bool Mandate::Permits(std::string_view action, std::string_view scope) const {
  return std::ranges::any_of(actions, [&](std::string_view granted) {
    if (!Consume(granted, action)) return false;
    if (!Consume(granted, ":")) return granted.empty();
    return granted.ends_with('/') ? scope.starts_with(granted) : scope == granted;
  });
}

std::string JournalName(const Credential& credential) {
  // Without the proof, which its signer could make afresh.
  const Json document = Json::ParseOrNull(credential.json()).Without("proof");
  return Cat(credential.id(), ' ', AsBytes(Sha256::Of(document.Canonical())));
}

}  // namespace agentbox
