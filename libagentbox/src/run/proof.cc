// Receipts for runs, and checking the record as a whole.

#include <fcntl.h>

#include <map>
#include <set>

#include "base/encoding.h"
#include "base/error.h"
#include "credential/mandate.h"
#include "journal/chain_check.h"
#include "journal/envelope.h"
#include "journal/journal_impl.h"
#include "journal/receipt_writer.h"
#include "run/records.h"
#include "run/run_directory.h"
#include "run/state_journal.h"
#include "run/summary.h"

namespace agentbox {
namespace {

Json Subject(std::string_view name, std::string_view algorithm, const std::string& digest) {
  return Json::Object(
      {{"name", name}, {"digest", Json::Object({{std::string(algorithm), digest}})}});
}

// A run that was signed with a key that has since been replaced is exported with that key.
absl::StatusOr<Journal> JournalThatSigned(const Runs::Context& context, const StreamState& stream) {
  const absl::StatusOr<Checkpoint> checkpoint = Checkpoint::Open(stream.checkpoint);
  if (!checkpoint.ok() || checkpoint->signer == context.journal.identity().public_key())
    return context.journal;
  for (const Identity& identity : context.state.KnownIdentities()) {
    if (identity.public_key() == checkpoint->signer)
      return Journal::Open(context.state.directory() / "journal", identity);
  }
  return context.journal;
}

// Null if there is none.
Json MandateIn(const Json::Array& envelopes) {
  const absl::StatusOr<OpenedEnvelope> opened =
      OpenEnvelope(envelopes.empty() ? Json() : envelopes[0]);
  return opened.ok() ? opened->statement["predicate"]["mandate"] : Json();
}

struct PlannedReceipt {
  StreamState stream;
  ReceiptPlan plan;
};

absl::StatusOr<PlannedReceipt> PlanReceipt(const Runs::Context& context, std::string_view run,
                                           const ExportOptions& options) {
  ABX_ASSIGN_OR_RETURN(const RunResult result, LoadRun(context, run));
  ABX_ASSIGN_OR_RETURN(const StreamState stream,
                       JournalAccess::Of(context.journal).Load(result.id));
  ReceiptPlan plan{.disclosure = options.disclosure,
                   .envelopes = ReadEnvelopes(context.RunDirectory(result.id))};
  ABX_ASSIGN_OR_RETURN(plan.summary, LoadSummary(context, stream.Info()));
  if (!stream.sealed) plan.summary.Set("status", RunStatusName(result.status));
  if (const std::optional<PatchSummary> patch = ResultFrom(plan.summary).patch) {
    plan.subjects = {Subject("patch", "sha256", patch->sha256),
                     Subject("result", "gitTree", patch->tree)};
  }
  if (options.embed_patch && result.recovered) {
    return Unready("run ", result.id,
                   " ended before it recorded its patch, so no receipt can hold that; export it "
                   "without --patch, and get the patch with `abx diff ",
                   result.id, '`');
  }
  if (options.embed_patch) {
    ABX_ASSIGN_OR_RETURN(plan.patch, PatchToShare(context, result, options.allow_secrets));
  }
  Json mandate = MandateIn(plan.envelopes);
  if (options.mandate) {
    ABX_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
    if (const Mandate given(*options.mandate);
        given.holder != checkpoint.signer.did() || !given.Permits(kReceiptsAction, ""))
      return Invalid("that is no mandate for receipts by ", checkpoint.signer.did());
    ABX_ASSIGN_OR_RETURN(mandate, Json::Parse(options.mandate->json()));
  }
  if (!mandate.is_null()) plan.summary.Set("mandate", mandate);
  return PlannedReceipt{stream, std::move(plan)};
}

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
    if (!event.kind.starts_with("run.")) return true;
    const Json data = Json::Parse(event.data).value_or(Json());
    Listing& listing = runs[data["run"].bytes()];
    if (event.kind == "run.seal") listing.summary_sha256 = data["summary_sha256"].bytes();
    if (event.kind == "run.prune") listing.pruned = true;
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

absl::StatusOr<std::vector<PublicKey>> SignersWith(const Runs::Context& context,
                                                   std::string_view signer) {
  std::vector<PublicKey> signers = ExpectedSigners(context);
  if (signer.empty()) return signers;
  ABX_ASSIGN_OR_RETURN(const PublicKey key, PublicKey::Parse(signer));
  signers.push_back(key);
  return signers;
}

absl::StatusOr<Verification> VerifyStream(const Runs::Context& context, const std::string& name,
                                          std::vector<PublicKey> signers, const Listing& listing) {
  if (const absl::StatusOr<PublicKey> worker = PublicKey::Parse(listing.worker); worker.ok())
    signers.push_back(*worker);
  absl::StatusOr<Verification> result = context.journal.Verify(name, signers);
  if (absl::IsNotFound(result.status()))
    result = Altered("the journal lists it, but it has been removed");
  ABX_RETURN_IF_ERROR(result.status());
  if (result->verdict == Verdict::kAltered) return Settle(*std::move(result), name);
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context.journal.Stream(name));
  if (stream.pruned && !listing.pruned)
    result = Altered("its events are gone, but no pruning was signed");
  if (!listing.summary_sha256.empty()) {
    const std::string summary = LoadSummary(context, stream).value_or(Json()).Canonical();
    if (!stream.sealed || ToHex(AsBytes(Sha256::Of(summary))) != listing.summary_sha256) {
      result = Altered("it does not end in the seal that the main stream lists");
    }
  }
  return Settle(*std::move(result), name);
}

}  // namespace

absl::Status ExportRun(const Runs::Context& context, std::string_view run,
                       const ExportOptions& options, const Writer& out) {
  ABX_ASSIGN_OR_RETURN(const PlannedReceipt planned, PlanReceipt(context, run, options));
  ABX_ASSIGN_OR_RETURN(const Journal signer, JournalThatSigned(context, planned.stream));
  return WriteReceipt(JournalAccess::Of(signer), planned.stream, planned.plan, out);
}

absl::StatusOr<Json> SignEnvelopes(const Runs::Context& context, std::string_view run,
                                   const Credential& mandate) {
  Json::Array envelopes;
  for (const Disclosure::Kind kind : {Disclosure::Kind::kAll, Disclosure::Kind::kNone}) {
    for (const bool patch : {false, true}) {
      ABX_ASSIGN_OR_RETURN(
          const PlannedReceipt planned,
          PlanReceipt(context, run, {{kind}, patch, /*allow_secrets=*/true, mandate}));
      ABX_ASSIGN_OR_RETURN(envelopes.emplace_back(), SignReceipt(JournalAccess::Of(context.journal),
                                                                 planned.stream, planned.plan));
    }
  }
  return envelopes;
}

absl::Status Runs::ExportTo(std::string_view run, const ExportOptions& options,
                            const Writer& out) const {
  return ExportRun(*context_, run, options, out);
}

absl::StatusOr<std::string> Runs::Export(std::string_view run, const ExportOptions& options) const {
  std::string receipt;
  ABX_RETURN_IF_ERROR(ExportTo(run, options, [&receipt](std::string_view piece) {
    receipt += piece;
    return absl::OkStatus();
  }));
  return receipt;
}

absl::Status Runs::ExportFile(std::string_view run, const ExportOptions& options,
                              const fs::path& file) const {
  std::error_code ignored;
  if (Exists(file) && !fs::is_regular_file(file, ignored)) {
    // A pipe or a device is written to, never replaced.
    ABX_ASSIGN_OR_RETURN(const UniqueFd fd, OpenFile(file, O_WRONLY));
    return ExportTo(run, options, [&](std::string_view piece) {
      return WriteAll(fd.get(), piece, file.native());
    });
  }
  ABX_ASSIGN_OR_RETURN(
      AtomicFile out, AtomicFile::Create(ResolveExisting(file), options.embed_patch ? 0600 : 0666));
  ABX_RETURN_IF_ERROR(
      ExportTo(run, options, [&out](std::string_view piece) { return out.Write(piece); }));
  return out.Commit(/*replace=*/true);
}

absl::StatusOr<std::string> Runs::Signer(std::string_view run) const {
  ABX_ASSIGN_OR_RETURN(const std::string id, ResolveRun(*context_, run));
  if (const Json mandate = MandateIn(ReadEnvelopes(context_->RunDirectory(id)));
      mandate.is_object())
    return mandate["issuer"].bytes();
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context_->journal.Stream(id));
  ABX_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
  return checkpoint.signer.did();
}

Json::Array ReadEnvelopes(const fs::path& directory) {
  const std::string text =
      ReadFile(RunDirectory::EnvelopesIn(directory), kMaxEnvelopesBytes).value_or("");
  return Json::Parse(text).value_or(Json()).items();
}

std::optional<RunResult> AttestedRun(const Verification& verification) {
  const Json statement = Json::Parse(verification.statement, kMaxJsonDepth + 2).value_or(Json());
  const Json& predicate = statement["predicate"];
  if (predicate["id"].str() != verification.stream || !predicate["status"].is_string())
    return std::nullopt;
  return ResultFrom(predicate);
}

absl::StatusOr<bool> IsRevoked(const Runs::Context& context, const Credential& credential) {
  // Only one of ours can have been revoked here, and its id is short.
  if (credential.id().size() > 256) return false;
  ABX_ASSIGN_OR_RETURN(const auto events,
                       JournalAccess::Of(context.journal).Named(JournalName(credential)));
  return std::ranges::any_of(events,
                             [](const auto& entry) { return entry.second.kind == kRevokedKind; });
}

std::vector<PublicKey> ExpectedSigners(const Runs::Context& context) {
  std::vector<PublicKey> signers = {context.journal.identity().public_key()};
  for (const Identity& identity : context.state.KnownIdentities())
    signers.push_back(identity.public_key());
  for (const std::string& name :
       ListDirectory(AT_FDCWD, context.state.directory()).value_or(std::vector<std::string>())) {
    std::string_view hex = name;
    if (const auto key = PublicKey::Parse(Consume(hex, "signer-") ? hex : ""); key.ok())
      signers.push_back(*key);
  }
  return signers;
}

absl::StatusOr<std::string> Runs::LatestCheckpoint(std::string_view run) const {
  ABX_ASSIGN_OR_RETURN(const std::string name, run.empty() || run == kMainStream
                                                   ? Cat(kMainStream)
                                                   : ResolveRun(*context_, run));
  ABX_ASSIGN_OR_RETURN(StreamInfo stream, context_->journal.Stream(name));
  return std::move(stream.checkpoint);
}

absl::StatusOr<Verification> Runs::VerifySince(std::string_view checkpoint,
                                               std::string_view signer) const {
  ABX_ASSIGN_OR_RETURN(const std::vector<PublicKey> signers, SignersWith(*context_, signer));
  ABX_ASSIGN_OR_RETURN(const Verification result,
                       context_->journal.VerifySince(checkpoint, signers));
  return Settle(result, result.stream);
}

absl::StatusOr<std::vector<Verification>> Runs::VerifyChain(std::string_view run,
                                                            std::string_view signer) const {
  return VerifyRecord(*context_, run, signer);
}

absl::StatusOr<std::vector<Verification>> VerifyRecord(const Runs::Context& context,
                                                       std::string_view run,
                                                       std::string_view signer) {
  ABX_ASSIGN_OR_RETURN(const std::vector<PublicKey> signers, SignersWith(context, signer));
  ABX_RETURN_IF_ERROR(CheckNothingLost(context.state, context.journal));
  // Read before the streams, so that a run which starts meanwhile does not seem to be missing.
  ABX_ASSIGN_OR_RETURN(const auto listed, ListedRuns(context.journal));
  std::vector<std::string> names;
  if (run.empty()) {
    ABX_ASSIGN_OR_RETURN(const std::vector<StreamInfo> streams, context.journal.Streams());
    ABX_ASSIGN_OR_RETURN(const std::vector<std::string> ids, RunIds(context));
    std::set<std::string> seen;
    for (const StreamInfo& stream : streams) names.push_back(*seen.insert(stream.name).first);
    for (const auto& entry : listed) {
      if (!seen.contains(entry.first)) names.push_back(entry.first);
    }
    if (!ids.empty() && !seen.contains(Cat(kMainStream)) && seen.contains(ids[0]))
      names.emplace_back(kMainStream);
  } else {
    ABX_ASSIGN_OR_RETURN(std::string id, run == kMainStream || listed.contains(Cat(run))
                                             ? Cat(run)
                                             : ResolveRun(context, run));
    names.push_back(std::move(id));
  }
  std::vector<Verification> results;
  for (const std::string& name : names) {
    const auto entry = listed.find(name);
    ABX_ASSIGN_OR_RETURN(
        Verification result,
        VerifyStream(context, name, signers, entry == listed.end() ? Listing() : entry->second));
    results.push_back(std::move(result));
  }
  return results;
}

}  // namespace agentbox
