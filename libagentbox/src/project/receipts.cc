#include "project/receipts.h"

#include <fcntl.h>

#include "base/trees.h"
#include "credential/mandate.h"
#include "journal/checkpoint.h"
#include "journal/envelope.h"
#include "journal/journal_impl.h"
#include "journal/receipt_io.h"
#include "manifest/recipes.h"
#include "project/stored_steps.h"
#include "record/summary.h"

namespace agentbox {
namespace {

absl::StatusOr<Journal> JournalThatSigned(const ProjectStore& store, const StreamState& stream) {
  const Identity identity = KeyThatSigned(store, stream.checkpoint);
  if (identity.public_key() == store.journal.identity().public_key()) return store.journal;
  return Journal::Open(store.state.directory() / "journal", identity);
}

// Null if there is none.
Json MandateOf(const Json::Array& envelopes) {
  const absl::StatusOr<OpenedEnvelope> opened =
      OpenEnvelope(envelopes.empty() ? Json() : envelopes[0]);
  return opened.ok() ? MandateIn(opened->statement) : Json();
}

struct PlannedReceipt {
  StreamState stream;
  ReceiptPlan plan;
  UniqueFd messages;
};

// In a file that has no name.
absl::StatusOr<UniqueFd> EmbedMessages(const ProjectStore& store, const RunResult& run,
                                       ReceiptPlan& plan) {
  if (plan.disclosure.kind != Disclosure::Kind::kAll)
    return Invalid("the steps are among the events, so a receipt with them discloses all of those");
  if (!plan.envelopes.empty())
    return Unready("a worker signed run ", run.id,
                   ", so its messages go beside the receipt; export ", "them with --messages");
  ABX_LET(const StoredSteps stored, StoredSteps::Of(store.runs, run));
  ABX_LET(UniqueFd file, NamelessFile(TemporaryDirectory()));
  Sha256 digest;
  ABX_TRY(stored.WriteMessages([&](std::string_view line) {
    digest.Update(line);
    return WriteAll(file.get(), line, "the messages");
  }));
  plan.subjects.push_back(SubjectForMessages(digest.FinishHex()));
  plan.messages = Cat("/proc/self/fd/", file.get());
  return file;
}

absl::StatusOr<PlannedReceipt> PlanReceipt(const ProjectStore& store, std::string_view run,
                                           const ExportOptions& options) {
  ABX_LET(const RunResult result, store.runs.Get(run));
  ABX_LET(const StreamState stream, JournalAccess::Of(store.journal).Load(result.id));
  ReceiptPlan plan{.disclosure = options.disclosure,
                   .envelopes = ReadEnvelopes(store.runs.Directory(result.id))};
  ABX_LET(const StoredSummary summary, StoredSummary::Load(store.journal, stream.Info()));
  if (const std::optional<PatchSummary> patch = summary.result().patch)
    plan.subjects = SubjectsFor(*patch);
  if (options.embed_patch && result.recovered) {
    return Unready("run ", result.id,
                   " ended before it recorded its patch, so no receipt can hold that; export it "
                   "without --patch, and get the patch with `abx diff ",
                   result.id, '`');
  }
  if (options.embed_patch) {
    ABX_LET(plan.patch, store.runs.PatchToShare(result, options.allow_secrets));
  }
  ABX_LET(UniqueFd messages, options.embed_steps ? EmbedMessages(store, result, plan) : UniqueFd());
  Json mandate = MandateOf(plan.envelopes);
  if (options.mandate) {
    ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
    if (const Mandate given(*options.mandate);
        given.holder != checkpoint.signer.did() || !given.Permits(kReceiptsAction, ""))
      return Invalid("that is no mandate for receipts by ", checkpoint.signer.did());
    ABX_LET(mandate, Json::Parse(options.mandate->json()));
  }
  plan.summary =
      summary.Predicate(stream.sealed ? std::nullopt : std::optional(result.status), mandate);
  return PlannedReceipt{stream, std::move(plan), std::move(messages)};
}

absl::Status WritePlanned(const ProjectStore& store, const PlannedReceipt& planned,
                          const Writer& out) {
  ABX_LET(const Journal signer, JournalThatSigned(store, planned.stream));
  return WriteReceipt(JournalAccess::Of(signer), planned.stream, planned.plan, out);
}

}  // namespace

Identity KeyThatSigned(const ProjectStore& store, const std::string& checkpoint) {
  const absl::StatusOr<Checkpoint> opened = Checkpoint::Open(checkpoint);
  if (opened.ok() && opened->signer != store.journal.identity().public_key()) {
    for (const Identity& identity : store.state.KnownIdentities()) {
      if (identity.public_key() == opened->signer) return identity;
    }
  }
  return store.journal.identity();
}

absl::StatusOr<std::vector<SigningKey>> LoadCosigners(const ProjectStore& store, Strings files) {
  if (const std::string& usual = store.project->manifest.sign_with; !usual.empty()) {
    ABX_TRY(store.project.CheckReady());
    files.push_back(usual);
  }
  std::vector<SigningKey> keys;
  for (const std::string& file : files) {
    ABX_LET(SigningKey key, SigningKey::Load(ExpandHome(file)));
    keys.push_back(std::move(key));
  }
  return keys;
}

absl::Status ExportRun(const ProjectStore& store, std::string_view run,
                       const ExportOptions& options, const Writer& out) {
  ABX_LET(PlannedReceipt planned, PlanReceipt(store, run, options));
  ABX_LET(planned.plan.cosigners, LoadCosigners(store, options.sign_with));
  return WritePlanned(store, planned, out);
}

absl::Status ExportSummary(const ProjectStore& store, std::string_view run, const Writer& out) {
  ABX_LET(const PlannedReceipt planned, PlanReceipt(store, run, {{Disclosure::Kind::kNone}}));
  return WritePlanned(store, planned, out);
}

absl::StatusOr<Json> SignEnvelopes(const ProjectStore& store, std::string_view run,
                                   const Credential& mandate) {
  Json::Array envelopes;
  for (const Disclosure::Kind kind : {Disclosure::Kind::kAll, Disclosure::Kind::kNone}) {
    for (const bool patch : {false, true}) {
      ABX_LET(const PlannedReceipt planned,
              PlanReceipt(store, run, {{kind}, patch, /*allow_secrets=*/true, mandate}));
      ABX_LET(envelopes.emplace_back(),
              SignReceipt(JournalAccess::Of(store.journal), planned.stream, planned.plan));
    }
  }
  return envelopes;
}

absl::Status ExportRunToFile(const ProjectStore& store, std::string_view run,
                             const ExportOptions& options, const fs::path& file) {
  std::error_code ignored;
  if (Exists(file) && !fs::is_regular_file(file, ignored)) {
    // A pipe or a device is written to, never replaced.
    ABX_LET(const UniqueFd fd, OpenFile(file, O_WRONLY));
    return ExportRun(store, run, options, [&](std::string_view piece) {
      return WriteAll(fd.get(), piece, file.native());
    });
  }
  ABX_LET(AtomicFile out,
          AtomicFile::Create(ResolveExisting(file),
                             options.embed_patch || options.embed_steps ? 0600 : 0666));
  ABX_TRY(ExportRun(store, run, options, std::bind_front(&AtomicFile::Write, &out)));
  return out.Commit(/*replace=*/true);
}

absl::StatusOr<std::string> SignerOf(const ProjectStore& store, std::string_view run) {
  ABX_LET(const std::string id, store.runs.Resolve(run));
  if (const Json mandate = MandateOf(ReadEnvelopes(store.runs.Directory(id))); mandate.is_object())
    return mandate["issuer"].bytes();
  ABX_LET(const StreamInfo stream, store.journal.Stream(id));
  ABX_LET(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
  return checkpoint.signer.did();
}

Json::Array ReadEnvelopes(const RunDirectory& directory) {
  const std::string text = ReadFile(directory.envelopes(), size_t{16} << 20).value_or("");
  return Json::ParseOrNull(text).items();
}

}  // namespace agentbox
