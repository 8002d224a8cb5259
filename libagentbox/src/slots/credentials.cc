#include "agentbox/urn.h"
#include "record/events.h"
#include "slots/authorizer.h"

namespace agentbox {
namespace {

template <typename Request>
absl::StatusOr<Credential> IssueOnRecord(const SlotAuthorizer& authorizer, const Request& request) {
  ABX_LET(const Redactor redactor, authorizer.AsOwner());
  ABX_LET(Credential credential, Credential::Issue(authorizer.journal().identity(), request));
  ABX_LET(const Json document, Json::Parse(credential.json()));
  const Json said = Json::Array{document["type"], document["credentialSubject"]};
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(redactor, said));
  if (redacted.json() != said.Canonical()) {
    return Refused(
        "the credential would hold a secret or personal data, and what is signed cannot be "
        "redacted; leave that out");
  }
  const EventStream main(authorizer.backends()->journal(), kMainStream);
  ABX_TRY(main.Commit({main.Prepare(credential)}));
  return credential;
}

}  // namespace

absl::StatusOr<Credential> Credentials::Issue(const CredentialRequest& request) const {
  return IssueOnRecord(*authorizer_, request);
}

absl::StatusOr<Credential> Credentials::Issue(const MandateRequest& request) const {
  return IssueOnRecord(*authorizer_, request);
}

absl::Status Credentials::Check(const Credential& credential) const {
  return authorizer_->Check(credential);
}

absl::Status Credentials::Revoke(std::string_view urn) const {
  ABX_LET(const Redactor redactor, authorizer_->AsOwner());
  ABX_LET(const Urn id, Urn::Parse(Trim(urn)));
  ABX_LET(const auto events, authorizer_->journal().Named(id.ToString() + ' '));
  Strings names;
  for (const auto& [name, event] : events) {
    if (event.kind == kIssuedKind) names.push_back(name);
  }
  if (names.empty()) return NotFound("no credential ", id.ToString(), " was issued here");
  const EventStream main(authorizer_->backends()->journal(), kMainStream, redactor);
  ABX_LET(Draft revoked, main.Prepare(CredentialRevoked{{id.ToString()}}));
  revoked.names = names;
  return main.Commit({std::move(revoked)});
}

}  // namespace agentbox
