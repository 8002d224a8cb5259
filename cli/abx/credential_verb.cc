#include <array>

#include "agentbox/text.h"
#include "console.h"
#include "slot_verbs.h"

namespace abx {
namespace {

using agentbox::Credential;

template <typename Request>
Exit IssueAndPrint(const Call& call, Request request) {
  if (call.arguments.Has("valid-for")) {
    ABX_LET(request.valid_for, agentbox::ParseDuration(call.arguments.Get("valid-for")));
  }
  ABX_LET(const Credential credential, call.slots.credentials().Issue(request));
  return Print(credential.json() + '\n');
}

Exit Issue(const Call& call) {
  ABX_LET(const std::string claims, call.TextAt(0, Credential::kMaxBytes));
  return IssueAndPrint(
      call, agentbox::CredentialRequest{.type = call.arguments.Get("type"), .claims = claims});
}

Exit Mandate(const Call& call) {
  return IssueAndPrint(
      call, agentbox::MandateRequest{.holder = call.At(0),
                                     .actions = {call.values.begin() + 1, call.values.end()}});
}

Exit Verify(const Call& call) {
  ABX_LET(const std::string text,
          agentbox::ReadTextFile(call.At(0) == "-" ? "/dev/stdin" : call.At(0),
                                 2 * Credential::kMaxBytes));
  const absl::StatusOr<Credential> credential = Credential::Parse(text);
  absl::Status valid =
      credential.ok() ? call.slots.credentials().Check(*credential) : credential.status();
  if (call.arguments.Has("signer")) {
    ABX_LET(const agentbox::PublicKey signer,
            agentbox::PublicKey::Parse(call.arguments.Get("signer")));
    if (valid.ok() && credential->signer() != signer)
      valid =
          absl::UnauthenticatedError("it was issued by another key, " + credential->signer().did());
  }
  if (call.arguments.json()) {
    return Print(
        JsonObject({{"valid", valid.ok() ? "true" : "false"},
                    {"reason", valid.ok() ? "null" : agentbox::QuoteJson(Text(valid.message()))},
                    {"signer",
                     credential.ok() ? agentbox::QuoteJson(credential->signer().did()) : "null"}}),
        valid.ok() ? kSuccess : kNegative);
  }
  return valid.ok() ? Print(Text("valid - issued by ", credential->signer().did(), '\n'))
                    : Fail(kNegative, valid);
}

Exit Revoke(const Call& call) {
  ABX_TRY(call.slots.credentials().Revoke(call.At(0)));
  return Print(call.arguments.json() ? JsonObject({{"revoked", "true"}}) : "");
}

constexpr auto kCredentialActions = std::to_array<Action>({{"issue", "[CLAIMS]", Issue},
                                                           {"mandate", "DID ACTION...", Mandate},
                                                           {"verify", "FILE", Verify},
                                                           {"revoke", "URN", Revoke}});

}  // namespace

Verb CredentialVerb() {
  static const std::string synopsis = Synopsis(kCredentialActions);
  return {
      .name = "credential",
      .summary = "Issue, verify and revoke signed credentials and mandates",
      .example = "abx credential mandate did:nostr:... memory:read --valid-for 7d",
      .options = {{"action", "ACTION", synopsis, Option::Count::kRequired},
                  {"--type", "NAME", "The credential's type, such as ReviewCredential"},
                  {"--valid-for", "TIME", "When it expires, such as 12h or 7d (default: never)"},
                  {"--signer", "DID", "The key that must have issued it"}},
      .run = [](const Arguments& arguments) {
        return Perform("credential", kCredentialActions, arguments);
      }};
}

}  // namespace abx
