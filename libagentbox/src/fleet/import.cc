#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "agentbox/text.h"
#include "base/error.h"
#include "base/trees.h"
#include "fleet/bundle.h"
#include "journal/envelope.h"
#include "journal/receipt_import.h"
#include "privacy/json_redactor.h"
#include "run/recorder.h"
#include "run/records.h"
#include "run/run_directory.h"
#include "run/summary.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

absl::Status CheckMandate(const Runs::Context& context, const Json& task) {
  ABX_ASSIGN_OR_RETURN(const Credential mandate, Credential::Parse(task["mandate"].Canonical()));
  ABX_ASSIGN_OR_RETURN(const bool revoked, IsRevoked(context, mandate));
  return revoked ? Damaged("its mandate has been revoked") : absl::OkStatus();
}

absl::Status CheckAnswersTask(const RunResult& run, const JobRecord& job, const Json& task) {
  const std::vector<CheckResult> asked = ResultFrom(task["heritage"]).checks;
  const auto same = [](const CheckResult& ran, const CheckResult& step) {
    return ran.redacted || ran.command == step.command;
  };
  const bool checked = asked.empty() || asked.back().setup
                           ? run.checks.empty()
                           : std::ranges::equal(run.checks, asked, same);
  if (run.id != task["run"].str() || run.agent != task["agent"].str() ||
      run.base_commit != task["base"].str() ||
      (!run.task_redacted && run.task != task["task"].bytes()) || !checked ||
      JsonMember(run.policy, "image") != job.document()["image"].str())
    return Damaged("it is the receipt of other work");
  if (run.status == RunStatus::kCancelled || run.status == RunStatus::kInterrupted)
    return Damaged("its run did not finish");
  return absl::OkStatus();
}

// Works on copies in `files`, which becomes the run's directory, since the bundle can change.
absl::StatusOr<Verification> Examine(const Runs::Context& context, const JobRecord& job,
                                     const Json& task, const fs::path& files) {
  const fs::path bundle = job.document()["bundle"].bytes();
  const fs::path result = fs::path("results") / task["run"].str();
  for (const char* name : {"receipt.json", "envelopes"}) {
    const absl::Status copied = CopyOut(bundle, result / name, files / name);
    if (absl::IsResourceExhausted(copied)) return copied;
    if (!copied.ok()) return Damaged("it is not whole: ", copied.message());
  }
  VerifyOptions options{.save_patch = RunDirectory::PatchIn(files)};
  for (const PublicKey& key : ExpectedSigners(context)) options.signers.push_back(key.did());
  ABX_ASSIGN_OR_RETURN(Verification verdict, VerifyReceiptFile(files / "receipt.json", options));
  if (verdict.verdict != Verdict::kTrusted)
    return Damaged("it is ", VerdictName(verdict.verdict), ": ", verdict.reason);
  const std::optional<RunResult> run = AttestedRun(verdict);
  if (verdict.signer != job.document()["worker"].str())
    return Damaged("it is not signed by the workers' key");
  if (!run || verdict.disclosed != verdict.events || !verdict.has_patch)
    return Damaged("it lacks its events or its patch");
  ABX_RETURN_IF_ERROR(CheckAnswersTask(*run, job, task));
  ABX_RETURN_IF_ERROR(CheckMandate(context, task));
  const Json::Array envelopes = ReadEnvelopes(files);
  if (envelopes.empty() || !std::ranges::all_of(envelopes, [&verdict](const Json& envelope) {
        const absl::StatusOr<OpenedEnvelope> opened = OpenEnvelope(envelope);
        return opened.ok() && opened->signer.did() == verdict.signer &&
               opened->statement["predicate"]["id"].str() == verdict.stream;
      }))
    return Damaged("its envelopes are not whole");
  if (run->snapshot &&
      !(CopyOut(bundle, result / "snapshot", RunDirectory::SnapshotIn(files)).ok() &&
        CheckPatch(RunDirectory::SnapshotIn(files), *run->snapshot).ok()))
    return Damaged("it lacks its snapshot");
  // No signature covers it, and the run is whole without it.
  if (const fs::path kept = RunDirectory::KeptIn(ResolveExisting(bundle) / result);
      ResolveExisting(kept) == kept && !CopyTree(kept, RunDirectory::KeptIn(files)).ok())
    ABX_RETURN_IF_ERROR(RemoveTree(RunDirectory::KeptIn(files)));
  return verdict;
}

absl::Status Adopt(const Runs::Context& context, const JobRecord& job, const Json& task) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(context.RunDirectory("")));
  // The job's lock keeps others from it.
  const ScratchDirectory staging(job.File("incoming"));
  ABX_RETURN_IF_ERROR(RemoveTree(staging.path()));
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(staging.path()));
  ABX_ASSIGN_OR_RETURN(const Verification verdict, Examine(context, job, task, staging.path()));
  // What a replay will grant is our own word, never the worker's.
  ABX_ASSIGN_OR_RETURN(const std::string request, DescribeRequest(TaskFrom(task), {}));
  ABX_RETURN_IF_ERROR(
      CreateFile(RunDirectory::RequestIn(staging.path()),
                 Json::Parse(request).value_or(Json()).Without("egress").Canonical(), 0600));
  ABX_RETURN_IF_ERROR(
      CreateFile(staging.path() / "project", job.document()["project"].bytes(), 0600));
  ABX_ASSIGN_OR_RETURN(const UniqueFd disk, OpenFile(staging.path(), O_RDONLY));
  syncfs(disk.get());
  const fs::path directory = context.RunDirectory(verdict.stream);
  ABX_RETURN_IF_ERROR(staging.Replace(directory));
  const absl::Status imported =
      ImportStream(JournalAccess::Of(context.journal), directory / "receipt.json", verdict);
  RemoveTree(imported.ok() ? directory / "receipt.json" : directory).IgnoreError();
  return imported;
}

}  // namespace

absl::Status ImportResult(const Runs::Context& context, const JobRecord& job, size_t task) {
  const std::string run = job.tasks()[task]["run"].bytes();
  // If it is there, an earlier submitter died before the rest.
  if (!context.journal.Stream(run).ok())
    ABX_RETURN_IF_ERROR(Adopt(context, job, job.tasks()[task]));
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context.journal.Stream(run));
  ABX_ASSIGN_OR_RETURN(const Json summary, LoadSummary(context, stream));
  ABX_ASSIGN_OR_RETURN(
      const RedactedJson entry,
      JsonRedactor::Own(Redactor(), SealEntry(run, summary.Canonical()).Set("job", job.id())));
  ABX_RETURN_IF_ERROR(context.journal.Append(kMainStream, "run.seal", entry).status());
  return job.NoteRun(task, run);
}

}  // namespace agentbox
