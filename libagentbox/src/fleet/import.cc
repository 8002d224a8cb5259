#include <fcntl.h>
#include <unistd.h>

#include "base/trees.h"
#include "fleet/bundle.h"
#include "journal/envelope.h"
#include "journal/receipt_io.h"
#include "project/receipts.h"
#include "project/verification.h"
#include "record/stream.h"
#include "record/summary.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

absl::Status CheckMandate(const Journal& journal, const Json& task) {
  ABX_LET(const Credential mandate, Credential::Parse(task["mandate"].Canonical()));
  ABX_LET(const bool revoked, IsRevoked(journal, mandate));
  return revoked ? Damaged("its mandate has been revoked") : absl::OkStatus();
}

absl::Status CheckAnswersTask(const RunResult& run, const JobRecord& job, const Json& task) {
  const auto asked = FromJson<std::vector<CheckResult>>(task["heritage"]["checks"]);
  const auto same = [](const CheckResult& ran, const CheckResult& step) {
    return ran.redacted || ran.command == step.command;
  };
  const bool checked = asked.empty() || asked.back().setup
                           ? run.checks.empty()
                           : std::ranges::equal(run.checks, asked, same);
  if (run.id != task["run"].str() || run.agent != task["agent"].str() ||
      run.base_commit != task["base"].str() ||
      (!run.task_redacted && run.task != task["task"].bytes()) || !checked ||
      ImageOf(run) != job.document()["image"].str())
    return Damaged("it is the receipt of other work");
  if (run.status == RunStatus::kCancelled || run.status == RunStatus::kInterrupted)
    return Damaged("its run did not finish");
  return absl::OkStatus();
}

// Works on copies in `files`, which becomes the run's directory, since the bundle can change.
absl::StatusOr<Verification> Examine(const ProjectStore& store, const JobRecord& job,
                                     const Json& task, const fs::path& files) {
  const fs::path bundle = job.bundle();
  const fs::path result = fs::path("results") / task["run"].str();
  for (const char* name : {"receipt.json", "envelopes"}) {
    const absl::Status copied = CopyOut(bundle, result / name, files / name);
    if (absl::IsResourceExhausted(copied)) return copied;
    if (!copied.ok()) return Damaged("it is not whole: ", copied.message());
  }
  VerifyOptions options{.save_patch = RunDirectory(files).patch()};
  for (const PublicKey& key : ExpectedSigners(store.state, store.journal))
    options.signers.push_back(key.did());
  ABX_LET(Verification verdict, VerifyReceiptFile(files / "receipt.json", options));
  if (verdict.verdict != Verdict::kTrusted)
    return Damaged("it is ", VerdictName(verdict.verdict), ": ", verdict.reason);
  const std::optional<RunResult> run = AttestedRun(verdict);
  if (verdict.signer != job.document()["worker"].str())
    return Damaged("it is not signed by the workers' key");
  if (!run || verdict.disclosed != verdict.events || !verdict.has_patch)
    return Damaged("it lacks its events or its patch");
  ABX_TRY(CheckAnswersTask(*run, job, task));
  ABX_TRY(CheckMandate(store.journal, task));
  const Json::Array envelopes = ReadEnvelopes(RunDirectory(files));
  if (envelopes.empty() || !std::ranges::all_of(envelopes, [&verdict](const Json& envelope) {
        const absl::StatusOr<OpenedEnvelope> opened = OpenEnvelope(envelope);
        return opened.ok() && Has(opened->signers, verdict.signer) &&
               RunIn(opened->statement) == verdict.stream;
      }))
    return Damaged("its envelopes are not whole");
  if (run->snapshot &&
      !(CopyOut(bundle, result / "snapshot", RunDirectory(files).snapshot()).ok() &&
        CheckPatch(RunDirectory(files).snapshot(), *run->snapshot).ok()))
    return Damaged("it lacks its snapshot");
  // The events have their digests. A run need not have these.
  for (const fs::path& file :
       {RunDirectory(files).messages(), RunDirectory(files).step_savepoints(),
        RunDirectory(files).first_patch()}) {
    const absl::Status copied = CopyOut(bundle, result / file.filename(), file);
    if (absl::IsResourceExhausted(copied)) return copied;
  }
  // No signature covers it, and the run is whole without it.
  if (const fs::path kept = RunDirectory(ResolveExisting(bundle) / result).kept();
      ResolveExisting(kept) == kept && !CopyTree(kept, RunDirectory(files).kept()).ok())
    ABX_TRY(RemoveTree(RunDirectory(files).kept()));
  return verdict;
}

absl::Status Adopt(const ProjectStore& store, const JobRecord& job, const Json& task) {
  ABX_TRY(MakePrivateDirectories(store.runs.Directory("").path()));
  // The job's lock keeps others from it.
  const ScratchDirectory staging(job.File("incoming"));
  ABX_TRY(RemoveTree(staging.path()));
  ABX_TRY(MakePrivateDirectories(staging.path()));
  ABX_LET(const Verification verdict, Examine(store, job, task, staging.path()));
  // What a replay will grant is our own word, never the worker's.
  const Json request = RequestToJson(OptionsFromJson(task), Redactor());
  ABX_TRY(CreateFile(RunDirectory(staging.path()).request(), request.Canonical(), 0600));
  ABX_TRY(
      CreateFile(RunDirectory(staging.path()).project(), job.document()["project"].bytes(), 0600));
  if (!OptionsFromJson(task).replay.empty())
    ABX_TRY(CreateFile(RunDirectory(staging.path()).batch(), job.id(), 0600));
  ABX_LET(const UniqueFd disk, OpenFile(staging.path(), O_RDONLY));
  syncfs(disk.get());
  const fs::path directory = store.runs.Directory(verdict.stream).path();
  ABX_TRY(staging.Replace(directory));
  const absl::Status imported =
      ImportStream(JournalAccess::Of(store.journal), directory / "receipt.json", verdict);
  RemoveTree(imported.ok() ? directory / "receipt.json" : directory).IgnoreError();
  return imported;
}

}  // namespace

absl::Status ImportResult(const ProjectStore& store, const JobRecord& job, size_t task) {
  const std::string run = job.tasks()[task]["run"].bytes();
  // If it is there, an earlier submitter died before the rest.
  if (!store.journal.Stream(run).ok()) ABX_TRY(Adopt(store, job, job.tasks()[task]));
  ABX_LET(const StreamInfo stream, store.journal.Stream(run));
  ABX_LET(const StoredSummary summary, StoredSummary::Load(store.journal, stream));
  ABX_TRY(EventStream(store.journal, kMainStream)
              .Append(RunSealed{{run}, {summary.sha256()}, Fixed{job.id()}}));
  return job.NoteRun(task, run);
}

}  // namespace agentbox
