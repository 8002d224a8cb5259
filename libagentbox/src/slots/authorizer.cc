#include "slots/authorizer.h"

#include "base/encoding.h"
#include "project/run_directory.h"
#include "project/secrets.h"
#include "project/verification.h"

namespace agentbox {
namespace {

View ViewFor(const Project& project, const Party& party, const std::optional<Mandate>& mandate) {
  using enum Party::Sight;
  Party::Sight sight = party.sight;
  if (mandate) sight = std::max(sight, mandate->run.empty() ? kGranted : kAgents);
  Strings ids = party.scope.empty() ? GrantedScopes(project) : std::vector{party.scope};
  if (party.scope.empty() && sight == kOwners && !Has(ids, kSharedScope))
    ids.emplace_back(kSharedScope);
  View view{.reaches_nested = sight != kAgents};
  for (const std::string& id : ids)
    view.scopes.push_back({id, id == ids[0] || (id == kSharedScope && sight == kOwners)});
  return view;
}

}  // namespace

SlotAuthorizer::SlotAuthorizer(std::shared_ptr<Backends> backends, Party party)
    : backends_(std::move(backends)),
      party_(std::move(party)),
      mandate_(party_.mandate ? std::optional(Mandate(*party_.mandate)) : std::nullopt),
      agent_(party_.did.empty() ? journal().identity().did() : party_.did),
      view_(ViewFor(*backends_->project(), party_, mandate_)) {}

bool SlotAuthorizer::Sees(std::string_view run) const {
  if (is_owner() || !IsLowerHex(run, run.size())) return true;

  const fs::path root = RunDirectory(backends_->state(), run).ReadProject();
  return root.empty() || root == backends_->project()->root ||
         MainCheckout(root) == MainCheckout(backends_->project()->root);
}

bool SlotAuthorizer::Sees(const Event& event) const {
  return view_.Find(ScopeOf(event)) != nullptr;
}

absl::StatusOr<Redactor> SlotAuthorizer::RedactorFor(PrivacyFilter::Policy policy) const {
  const std::lock_guard lock(mutex_);
  std::optional<Redactor>& redactor = redactors_[static_cast<size_t>(policy)];
  if (redactor) return *redactor;
  ABX_TRY(backends_->project().CheckReady());
  const Manifest& manifest = backends_->project()->manifest;
  RedactorOptions options = manifest.Redaction(policy);
  for (std::string& secret : KnownSecrets(manifest, backends_->state()))
    options.secrets.push_back(std::move(secret));
  Extend(options.secrets, party_.secrets);
  ABX_LET(const Redactor made, Redactor::Create(options));
  return redactor.emplace(made);
}

absl::Status SlotAuthorizer::Check(const Credential& credential) const {
  ABX_TRY(credential.CheckAt(absl::Now()));
  ABX_LET(const bool revoked, IsRevoked(backends_->journal(), credential));
  return revoked ? Refused(credential.id(), " has been revoked") : absl::OkStatus();
}

absl::Status SlotAuthorizer::CheckMandate() const {
  if (!party_.mandate) return absl::OkStatus();

  const PublicKey& signer = party_.mandate->signer();
  if (signer != journal().identity().public_key() &&
      !Has(ExpectedSigners(backends_->state(), backends_->journal()), signer))
    return Refused("the mandate is from ", signer.did(), ", who is not the owner here");
  ABX_TRY(Check(*party_.mandate));
  if (!mandate_ || mandate_->holder != agent_)
    return Refused("that credential is no mandate for ", agent_);
  if (!mandate_->run.empty()) {
    const absl::StatusOr<StreamInfo> run = backends_->journal().Stream(mandate_->run);
    if (!run.ok() || run->sealed) return Refused("the mandate ended with run ", mandate_->run);
    if (!Sees(mandate_->run)) return Refused("the mandate is for a run of another project");
  }
  return absl::OkStatus();
}

absl::StatusOr<SlotCall> SlotAuthorizer::Enter(Slot slot, std::string_view verb,
                                               std::string_view scope) const {
  ABX_LET(Redactor redactor, RedactorFor(backends_->policy(slot)));
  ABX_TRY(backends_->CheckOn(slot));
  ABX_TRY(CheckMandate());
  if (const std::string action = Cat(SlotName(slot), ':', verb);
      mandate_ && !mandate_->Permits(action, scope)) {
    return Refused("the mandate does not cover ", action, scope.empty() ? "" : " there",
                   "; it has ", Join(mandate_->actions, ", "));
  }
  return SlotCall(*this, slot, std::move(redactor));
}

absl::StatusOr<Redactor> SlotAuthorizer::AsOwner() const {
  if (!is_owner()) return Refused("only the owner may do that");
  return RedactorFor(PrivacyFilter::Policy::kStrict);
}

absl::StatusOr<Slots> Slots::InScope(std::string_view scope) const {
  if (!authorizer_->is_owner()) return Refused("only the owner may choose a scope");
  ABX_TRY(CheckScope(scope));
  Party party = authorizer_->party();
  party.scope = ScopeId(scope);
  return Slots(std::make_shared<SlotAuthorizer>(authorizer_->backends(), std::move(party)));
}

}  // namespace agentbox
