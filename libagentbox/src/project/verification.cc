#include "project/verification.h"

#include <set>

#include "credential/mandate.h"
#include "journal/chain_check.h"
#include "project/state_journal.h"
#include "project/stored_steps.h"
#include "record/events.h"
#include "record/stream.h"

namespace agentbox {
namespace {

// What the main stream says of a run.
struct Listing {
  std::string summary_sha256;  // Empty if it only started.
  bool pruned = false;
  std::string worker;  // The key that was given a mandate for it.
};

absl::StatusOr<std::map<std::string, Listing>> ListedRuns(const Journal& journal) {
  std::map<std::string, Listing> runs;
  std::map<std::string, std::string> workers;
  const absl::Status read = journal.Read(kMainStream, 0, [&](const Event& event) {
    if (event.kind == kIssuedKind && Contains(event.data, Cat('"', kReceiptsAction, '"'))) {
      if (const absl::StatusOr<Credential> credential = Credential::Parse(event.data);
          credential.ok()) {
        if (const Mandate mandate(*credential); mandate.Permits(kReceiptsAction, ""))
          workers[mandate.run] = mandate.holder;
      }
    }
    if (const auto listed = As<RunListed>(event)) runs.try_emplace(listed->run.text);
    if (const auto sealed = As<RunSealed>(event))
      runs[sealed->run.text].summary_sha256 = sealed->summary_sha256.text;
    if (const auto pruned = As<RunPruned>(event)) runs[pruned->run.text].pruned = true;
    return true;
  });
  // A damaged main stream gets its own verdict.
  if (!read.ok() && !absl::IsNotFound(read) && !absl::IsDataLoss(read)) return read;
  // A task that is still on its cluster is not missing.
  for (const auto& [run, worker] : workers) {
    if (runs.contains(run) || journal.Stream(run).ok()) runs[run].worker = worker;
  }
  return runs;
}

// The main stream is never sealed.
Verification Settle(Verification result, const std::string& name) {
  if (name == kMainStream && result.verdict == Verdict::kUnsealed) {
    result.verdict = Verdict::kTrusted;
    result.reason.clear();
  }
  result.stream = name;
  return result;
}

absl::StatusOr<std::vector<PublicKey>> SignersWith(const State& state, const Journal& journal,
                                                   std::string_view signer) {
  std::vector<PublicKey> signers = ExpectedSigners(state, journal);
  if (signer.empty()) return signers;
  ABX_LET(const PublicKey key, PublicKey::Parse(signer));
  signers.push_back(key);
  return signers;
}

absl::StatusOr<Verification> VerifyStream(const Journal& journal, const std::string& name,
                                          std::vector<PublicKey> signers, const Listing& listing) {
  if (const absl::StatusOr<PublicKey> worker = PublicKey::Parse(listing.worker); worker.ok())
    signers.push_back(*worker);
  absl::StatusOr<Verification> result = journal.Verify(name, signers);
  if (absl::IsNotFound(result.status()))
    result = Altered("the journal lists it, but it has been removed");
  ABX_TRY(result.status());
  if (result->verdict == Verdict::kAltered) return Settle(*std::move(result), name);
  ABX_LET(const StreamInfo stream, journal.Stream(name));
  if (stream.pruned && !listing.pruned)
    result = Altered("its events are gone, but no pruning was signed");
  if (!listing.summary_sha256.empty()) {
    const absl::StatusOr<StoredSummary> summary = StoredSummary::Load(journal, stream);
    if (!stream.sealed || !summary.ok() || summary->sha256() != listing.summary_sha256) {
      result = Altered("it does not end in the seal that the main stream lists");
    }
  }
  return Settle(*std::move(result), name);
}

}  // namespace

absl::StatusOr<bool> IsRevoked(const Journal& journal, const Credential& credential) {
  // Only one of ours can have been revoked here, and its id is short.
  if (credential.id().size() > 256) return false;
  ABX_LET(const auto events, JournalAccess::Of(journal).Named(JournalName(credential)));
  return std::ranges::any_of(
      events, [](const auto& entry) { return entry.second.kind == CredentialRevoked::kKind; });
}

std::vector<PublicKey> ExpectedSigners(const State& state, const Journal& journal) {
  std::vector<PublicKey> signers = {journal.identity().public_key()};
  for (const Identity& identity : state.KnownIdentities()) signers.push_back(identity.public_key());
  for (const std::string& name : NamesIn(state.directory())) {
    std::string_view hex = name;
    if (const auto key = PublicKey::Parse(Consume(hex, "signer-") ? hex : ""); key.ok())
      signers.push_back(*key);
  }
  return signers;
}

absl::StatusOr<Verification> VerifySince(const State& state, const Journal& journal,
                                         std::string_view checkpoint, std::string_view signer) {
  ABX_LET(const std::vector<PublicKey> signers, SignersWith(state, journal, signer));
  ABX_LET(const Verification result, journal.VerifySince(checkpoint, signers));
  return Settle(result, result.stream);
}

absl::StatusOr<std::vector<Verification>> VerifyRecord(const RunStore& runs, const State& state,
                                                       const Journal& journal,
                                                       std::string_view only,
                                                       std::string_view signer) {
  ABX_LET(const std::vector<PublicKey> signers, SignersWith(state, journal, signer));
  ABX_TRY(CheckNothingLost(state, journal));
  // Read before the streams, so that a run which starts meanwhile does not seem to be missing.
  ABX_LET(const auto listed, ListedRuns(journal));
  Strings names;
  if (only.empty()) {
    ABX_LET(const std::vector<StreamInfo> streams, journal.Streams());
    ABX_LET(const Strings ids, runs.Ids());
    std::set<std::string> seen;
    for (const StreamInfo& stream : streams) names.push_back(*seen.insert(stream.name).first);
    for (const auto& entry : listed) {
      if (!seen.contains(entry.first)) names.push_back(entry.first);
    }
    if (!ids.empty() && !seen.contains(Cat(kMainStream)) && seen.contains(ids[0]))
      names.emplace_back(kMainStream);
  } else {
    // The main stream still lists a run that was removed.
    const bool known = only == kMainStream || listed.contains(Cat(only));
    ABX_LET(names.emplace_back(), known ? Cat(only) : runs.Resolve(only));
  }
  std::vector<Verification> results;
  for (const std::string& name : names) {
    const auto entry = listed.find(name);
    ABX_LET(Verification result, VerifyStream(journal, name, signers,
                                              entry == listed.end() ? Listing() : entry->second));
    if (result.verdict != Verdict::kAltered && entry != listed.end()) {
      const absl::Status steps = CheckStoredSteps(runs, name);
      if (!absl::IsDataLoss(steps)) ABX_TRY(steps);
      if (!steps.ok()) result = Settle(Altered(Cat(steps.message())), name);
    }
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace agentbox
