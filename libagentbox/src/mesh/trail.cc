// The block-trail: trail/marks.json in the state directory, with a key of its own beside it.

#include "base/encoding.h"
#include "base/timestamp.h"
#include "mesh/mesh_impl.h"
#include "mesh/taproot.h"
#include "nostr/encryption.h"
#include "project/verification.h"
#include "slots/service.h"
#include "workspace/git.h"

namespace agentbox {
namespace {

constexpr size_t kMaxTrailBytes = size_t{64} << 20;

fs::path DirectoryIn(const State& state) { return state.directory() / "trail"; }

// What a mark commits to.
std::string StateOf(const Json& mark) {
  return Json::Object(
             {{"commit", mark["commit"]}, {"checkpoint", Sha256Hex(mark["checkpoint"].str())}})
      .Canonical();
}

// With each mark's `state`, `point` and `address` derived afresh.
absl::StatusOr<Json> Derive(Json trail) {
  std::string point = FromHex(trail["base"].str()).value_or("");
  Json::Array marks = trail["marks"].items();
  for (Json& mark : marks) {
    ABX_LET(point, NextPoint(point, StateOf(mark)));
    mark.Set("state", StateOf(mark)).Set("point", ToHex(point));
    mark.Set("address", TaprootAddress(point, trail["network"].str() == "mainnet"));
  }
  return trail.Set("marks", marks);
}

absl::StatusOr<Json> Load(const State& state) {
  const fs::path file = DirectoryIn(state) / "marks.json";
  if (!Exists(file)) return Derive(Json());
  ABX_LET(const std::string text, ReadFile(file, kMaxTrailBytes));
  const absl::StatusOr<Json> trail = Json::Parse(text);
  ABX_TRY(Explain(file.native(), trail.status()));
  return Derive(*trail);
}

absl::StatusOr<Json> PodCommit(const State& state) {
  const fs::path pods = state.directory() / "pods";
  if (!Exists(pods / "HEAD")) return Json();
  ABX_LET(const Git git, Git::Store(pods));
  ABX_LET(const std::string commit, git.Run({"rev-list", "--all", "--max-count=1"}));
  return OrNull(Trim(commit));
}

// The output that pays the mark: for choice a confirmed one, and one that spends `before`.
Json FundingOf(const Json& mark, const Json& transactions, const Json& before) {
  const std::string script = Cat("5120", mark["point"].str().substr(2));
  const auto spends = [&before](const Json& input) {
    return !before.is_null() && input["txid"] == before["txid"] && input["vout"] == before["vout"];
  };
  Json best;
  int best_rank = -1;
  for (const Json& transaction : transactions.items()) {
    const Json::Array& outputs = transaction["vout"].items();
    const auto output = std::ranges::find(
        outputs, script, [](const Json& each) { return each["scriptpubkey"].str(); });
    const bool confirmed = transaction["status"]["confirmed"].is_true();
    const bool linked = std::ranges::any_of(transaction["vin"].items(), spends);
    // The list is newest first, and the oldest proves the most.
    const int rank = (confirmed ? 2 : 0) + (linked ? 1 : 0);
    if (output == outputs.end() || rank < best_rank) continue;
    best_rank = rank;
    best = Json::Object({{"txid", transaction["txid"].str()},
                         {"vout", output - outputs.begin()},
                         {"confirmed", confirmed},
                         {"linked", linked},
                         {"height", transaction["status"]["block_height"].count()}});
  }
  return best;
}

}  // namespace

absl::StatusOr<Strings> MarkAddresses(const State& state) {
  Strings addresses;
  if (!Exists(DirectoryIn(state))) return addresses;
  ABX_LET(const UniqueFd lock, LockFile(DirectoryIn(state) / "lock"));
  ABX_LET(const Json trail, Load(state));
  for (const Json& mark : trail["marks"].items()) addresses.push_back(mark["address"].bytes());
  return addresses;
}

absl::StatusOr<std::string> Mesh::Trail() const {
  ABX_LET(const Json trail, Load(impl_->state));
  return trail.Canonical();
}

absl::StatusOr<std::string> Mesh::Mark() const {
  ABX_TRY(impl_->project.CheckReady());
  const std::string& network = impl_->project->manifest.mesh.taproot;
  if (network == "off")
    return Unready(R"(the trail is off; set mesh.taproot to "testnet" or "mainnet")");
  const fs::path directory = DirectoryIn(impl_->state);
  ABX_TRY(MakePrivateDirectories(directory));
  ABX_LET(const UniqueFd lock, LockFile(directory / "lock"));
  ABX_LET(Json trail, Load(impl_->state));
  if (!trail["base"].is_null() && (trail["network"].str() != network || !Exists(directory / "key")))
    return Unready("this trail is on ", trail["network"].str(), ", and needs its key in ",
                   directory / "key");
  ABX_LET(const Identity key, Identity::LoadOrCreate(directory / "key"));
  std::string secret = SecretBytes(key);
  const absl::StatusOr<std::string> base = PointOf(secret);
  Wipe(secret);
  ABX_TRY(base.status());
  if (!trail["base"].is_null() && trail["base"].str() != ToHex(*base))
    return Damaged(directory / "key", " is not this trail's key, so a new mark could not be spent");
  ABX_LET(const Json commit, PodCommit(impl_->state));
  ABX_TRY(impl_->journal.Flush());
  ABX_LET(const std::string checkpoint, impl_->runs().LatestCheckpoint());
  const Json mark = Json::Object(
      {{"commit", commit}, {"checkpoint", checkpoint}, {"time", FormatTimestamp(absl::Now())}});
  Json::Array marks = trail["marks"].items();
  if (marks.empty() || StateOf(marks.back()) != StateOf(mark)) marks.push_back(mark);
  ABX_LET(trail,
          Derive(trail.Set("base", ToHex(*base)).Set("network", network).Set("marks", marks)));
  ABX_TRY(ReplaceFile(directory / "marks.json", trail.Canonical(), 0600));
  return trail.Canonical();
}

absl::StatusOr<std::string> Mesh::VerifyTrail() const {
  ABX_TRY(impl_->project.CheckReady());
  const std::string& url = impl_->project->manifest.mesh.esplora_url;
  if (url.empty())
    return Unready("set mesh.esplora_url to a server that can say what is on the chain");
  ABX_LET(const Service server, Service::Create(url, {}));
  ABX_LET(Json trail, Load(impl_->state));
  Json::Array marks = trail["marks"].items();
  if (marks.empty()) return NotFound("the trail has no mark yet");
  bool confirmed = true;
  bool linked = true;
  Json before;
  for (Json& mark : marks) {
    ABX_LET(const Json transactions, server.Call(Cat("/address/", mark["address"].str(), "/txs")));
    const Json funding = FundingOf(mark, transactions, before);
    confirmed = confirmed && funding["confirmed"].is_true();
    linked = linked && (&mark == marks.data() || funding["linked"].is_true());
    mark.Set("funding", before = funding);
  }
  std::string_view verdict = linked ? "verified" : "confirmed";
  if (!confirmed) verdict = "partial";
  for (const Json& mark : marks) {
    ABX_LET(const Verification journal,
            VerifySince(impl_->state, impl_->journal, mark["checkpoint"].str()));
    if (!journal.ok()) verdict = "altered";
    if (mark["commit"].is_null()) continue;
    ABX_LET(const Git git, Git::Store(impl_->state.directory() / "pods"));
    if (!IsWord(mark["commit"].str(), "") ||
        !git.Run({"merge-base", "--is-ancestor", mark["commit"].bytes(), "HEAD"}).ok())
      verdict = "altered";
  }
  return trail.Set("marks", marks).Set("verdict", verdict).Canonical();
}

absl::StatusOr<Strings> Mesh::RevealTrailKeys() const {
  const State& state = impl_->state;
  ABX_LET(const Json trail, Load(state));
  ABX_LET(const Identity key, Identity::Load(DirectoryIn(state) / "key"));
  Strings descriptors;
  std::string secret = SecretBytes(key);
  for (const Json& mark : trail["marks"].items()) {
    ABX_LET(secret, NextSecret(secret, StateOf(mark)));
    descriptors.push_back(SpendingDescriptor(secret, trail["network"].str() == "mainnet"));
  }
  Wipe(secret);
  return descriptors;
}

}  // namespace agentbox
