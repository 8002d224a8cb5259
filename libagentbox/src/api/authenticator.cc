#include "api/authenticator.h"

#include <fcntl.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "project/secrets.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

using enum Door::Kind;

constexpr size_t kMaxRemembered = 500000;
constexpr size_t kMinBearerBytes = 16;
constexpr uint64_t kUsualRate = 600;
constexpr uint64_t kPassSeconds = 60;
constexpr std::string_view kPassQuery = "?pass=";

// Takes no longer for a guess that starts right.
bool Same(std::string_view guess, std::string_view secret) {
  return !secret.empty() && Sha256::Of(guess) == Sha256::Of(secret);
}

bool Bears(const HttpHead& head, std::string_view token) {
  const std::string given = head.Get("Authorization");
  return Lower(given.substr(0, 7)) == "bearer " && Same(Trim(given.substr(7)), token);
}

uint64_t SecondsNow() { return static_cast<uint64_t>(absl::ToUnixSeconds(absl::Now())); }

}  // namespace

absl::StatusOr<Authenticator> Authenticator::Create(const Runtime& runtime, bool daemon) {
  Authenticator authenticator(runtime);
  if (!daemon) {
    ABX_LET(authenticator.ticket_, RandomHex(16));
    ABX_LET(authenticator.bearer_, RandomHex(32));
    ABX_LET(authenticator.pass_key_, RandomHex(32));
    return authenticator;
  }
  const ApiSettings& api = runtime.project().manifest.api;
  authenticator.owners_ = {runtime.identity().did()};
  for (const std::string& text : api.keys) {
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(text);
    ABX_TRY(Explain("api.keys", key.status()));
    authenticator.owners_.push_back(key->did());
  }
  if (!api.token_from.empty()) {
    authenticator.bearer_ = Trim(NamedSecret(runtime.state(), api.token_from));
    if (authenticator.bearer_.size() < kMinBearerBytes)
      return Unready(api.token_from,
                     " must have 16 characters or more; export it, or run `abx secret set ",
                     api.token_from, '`');
  }
  authenticator.spent_file_ = runtime.state().directory() / "abxd.proofs";
  const std::string text = ReadFile(authenticator.spent_file_, size_t{256} << 20).value_or("");
  for (const std::string_view line : Fields(text, '\n')) {
    const std::vector<std::string_view> parts = Split(line, ' ');
    authenticator.spent_[Cat(parts[0])] = static_cast<int64_t>(ParseUint(parts.back()).value_or(0));
  }
  return authenticator;
}

absl::StatusOr<std::string> Authenticator::OriginOf(const Door& door, const HttpHead& head) {
  if (door.kind == kSocket) return "http://localhost";
  const std::string host = Lower(head.Get("Host"));
  for (const std::string& origin : door.origins) {
    if (origin.substr(origin.find("://") + 3) != host) continue;
    if (door.kind != kConsole) return origin;
    const std::string site = head.Get("Sec-Fetch-Site");
    const bool foreign = !site.empty() && site != "same-origin" && site != "none" &&
                         head.Get("Sec-Fetch-Mode") != "navigate";
    if (foreign || (!head.Find("Origin").empty() && head.Get("Origin") != origin))
      return Refused("another site may not use the console");
    return origin;
  }
  return Refused("this server is ", door.origins[0], ", which the Host does not name");
}

absl::Status Authenticator::Spend(const SignedRequest& proof) {
  const absl::Time now = absl::Now();
  if (now - tidied_ > SignedRequest::kWindow) {
    std::erase_if(spent_,
                  [now](const auto& entry) { return entry.second < absl::ToUnixSeconds(now); });
    std::string text;
    for (const auto& [name, until] : spent_) Append(text, name, ' ', until, '\n');
    ABX_TRY(ReplaceFile(spent_file_, text, 0600));
    ABX_LET(spent_log_, OpenFile(spent_file_, O_WRONLY | O_APPEND));
    tidied_ = now;
  }
  if (spent_.size() >= kMaxRemembered)
    return absl::UnavailableError("there are too many signed requests; try again");
  const std::string name = Sha256Hex(proof.signature).substr(0, 32);
  const int64_t until = absl::ToUnixSeconds(now + 2 * SignedRequest::kWindow) + 1;
  if (!spent_.try_emplace(name, until).second)
    return absl::UnauthenticatedError("the NIP-98 event has been used; sign a new one");
  return WriteAll(spent_log_.get(), Cat(name, ' ', until, '\n'), spent_file_.native());
}

absl::Status Authenticator::TakeMandate(std::string_view encoded, Caller& caller) const {
  const absl::StatusOr<Credential> credential =
      Credential::Parse(FromBase64(Trim(encoded)).value_or(""));
  if (!credential.ok())
    return Refused("Agentbox-Mandate is not the base64 of a mandate: ",
                   credential.status().message());
  const Party party{.did = caller.did, .mandate = *credential};
  ABX_TRY(SlotAuthorizer(RuntimeAccess::BackendsOf(runtime_), party).CheckMandate());
  caller.standing = Caller::Standing::kMandate;
  caller.credential = *credential;
  caller.mandate.emplace(*credential);
  return absl::OkStatus();
}

absl::StatusOr<Admission> Authenticator::Admit(const Door& door, const HttpHead& head,
                                               const std::string& origin) {
  Admission admission{.caller = {.origin = origin}};
  Caller& caller = admission.caller;
  bool owner = door.kind == kSocket;
  const std::string given = head.Get("Authorization");
  if (door.kind == kConsole) {
    owner = Bears(head, bearer_) || HasPass(head);
  } else if (door.kind == kApi && Lower(given.substr(0, 6)) == "nostr ") {
    ABX_LET(const SignedRequest proof,
            SignedRequest::Open(given.substr(6), origin + head.target, head.method, absl::Now()));
    ABX_TRY(Spend(proof));
    admission.proof = proof;
    caller.did = proof.signer.did();
    owner = Has(owners_, caller.did);
    if (const std::string mandate = head.Get("Agentbox-Mandate"); !owner && !mandate.empty())
      ABX_TRY(TakeMandate(mandate, caller));
  } else if (door.kind == kApi && !given.empty()) {
    owner = Bears(head, bearer_);
    if (!owner) return absl::UnauthenticatedError("that is not this server's bearer token");
  }
  if (owner) caller.standing = Caller::Standing::kOwner;
  return admission;
}

bool Authenticator::IsOverRate(const Door& door, const std::string& peer, const std::string& who) {
  const ApiSettings& api = runtime_.project().manifest.api;
  // Through a tunnel, everyone comes from loopback.
  const bool local = (peer.starts_with("127.") || peer == "[::1]") && api.public_url.empty();
  if (door.kind != kApi || (local && api.rate_limit == 0)) return false;
  if (const absl::Time now = absl::Now();
      now - minute_ > absl::Minutes(1) || requests_.size() > kMaxRemembered) {
    requests_.clear();
    minute_ = now;
  }
  return ++requests_[who] > (api.rate_limit == 0 ? kUsualRate : api.rate_limit);
}

std::string Authenticator::Redeem(const HttpHead& head) {
  if (!Bears(head, ticket_)) return "";
  ticket_.clear();
  return bearer_;
}

std::string Authenticator::PassTo(std::string_view path) const {
  return PassTo(path, SecondsNow() + kPassSeconds);
}

std::string Authenticator::PassTo(std::string_view path, uint64_t until) const {
  const std::string start = Cat(path, kPassQuery, until, '.');
  // What is hashed has a fixed length, so a pass cannot be extended into another.
  return start + Sha256Hex(Cat(pass_key_, AsBytes(Sha256::Of(start))));
}

bool Authenticator::HasPass(const HttpHead& head) const {
  const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
  std::string_view pass = std::string_view(head.target).substr(path.size());
  if (head.method != "GET" || !Consume(pass, kPassQuery)) return false;
  const uint64_t until = ParseUint(pass.substr(0, pass.find('.'))).value_or(0);
  return until >= SecondsNow() && Same(head.target, PassTo(path, until));
}

}  // namespace agentbox
