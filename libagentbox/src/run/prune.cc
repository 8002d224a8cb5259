// Removing old runs' events and work, and caches that are not used.

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include <absl/time/clock.h>

#include "base/error.h"
#include "journal/journal_impl.h"
#include "privacy/json_redactor.h"
#include "run/recorder.h"
#include "run/records.h"
#include "run/run_directory.h"
#include "run/stored_work.h"

namespace agentbox {
namespace {

bool HasUnappliedWork(const fs::path& directory, const RunResult& run) {
  if (HasUnsavedWork(directory, run)) return true;
  if (run.kind == "rerun" || !run.patch || !Exists(RunDirectory::PatchIn(directory)) ||
      Exists(RunDirectory::CheckedOutIn(directory)))
    return false;
  return (run.patch->file_count > 0 && !Exists(RunDirectory::AppliedIn(directory))) ||
         (!run.kept.empty() && Exists(RunDirectory::KeptIn(directory)));
}

// Returns whether there were any.
absl::StatusOr<bool> PruneFiles(const fs::path& directory) {
  bool found = false;
  for (const std::string& name :
       ListDirectory(AT_FDCWD, directory).value_or(std::vector<std::string>())) {
    const fs::path path = directory / name;
    if (name == "project" || path == RunDirectory::EnvelopesIn(directory) ||
        path == RunDirectory::BestIn(directory))
      continue;
    ABX_RETURN_IF_ERROR(RemoveTree(path));
    found = true;
  }
  return found;
}

absl::StatusOr<bool> PruneEvents(const Runs::Context& context, const std::string& id) {
  Journal::Impl& journal = JournalAccess::Of(context.journal);
  ABX_ASSIGN_OR_RETURN(const StreamState stream, journal.Load(id));
  // Evidence of tampering is not to be tidied away.
  if (stream.pruned || journal.Verify(stream, {}).verdict == Verdict::kAltered) return false;
  if (!stream.sealed) {
    ABX_ASSIGN_OR_RETURN(Json summary, LoadSummary(context, stream.Info()));
    summary.Set("outcome", "its recorder was killed; it was sealed when it was pruned");
    ABX_RETURN_IF_ERROR(Recorder(context.journal, id, Redactor(), {}).Seal(summary).status());
  }
  // Signed first: only what the main stream lists as pruned may lack its events.
  ABX_ASSIGN_OR_RETURN(const RedactedJson entry,
                       JsonRedactor::Own(Redactor(), Json::Object({{"run", id}})));
  ABX_RETURN_IF_ERROR(context.journal.Append(kMainStream, "run.prune", entry).status());
  ABX_RETURN_IF_ERROR(PruneStream(journal.database(), id));
  return true;
}

// One that was killed has no end on record.
absl::Time EndOfRun(const Runs::Context& context, const RunResult& run) {
  absl::Time end = run.started + run.elapsed;
  if (const absl::StatusOr<StreamInfo> stream = context.journal.Stream(run.id);
      stream.ok() && !stream->sealed) {
    const auto note = [&end](const Event& event) {
      end = event.time;
      return false;
    };
    context.journal.Read(run.id, stream->size - 1, note).IgnoreError();
  }
  return end;
}

// An entry counts only while it has the file `mark`, so that goes first.
absl::Status PruneCache(const fs::path& cache, std::string_view mark, absl::Time cutoff) {
  for (const std::string& name :
       ListDirectory(AT_FDCWD, cache).value_or(std::vector<std::string>())) {
    struct stat status{};
    if (name == ".lock" || lstat((cache / name).c_str(), &status) != 0 ||
        absl::TimeFromTimespec(status.st_mtim) > cutoff)
      continue;
    if (S_ISDIR(status.st_mode)) ABX_RETURN_IF_ERROR(RemoveTree(cache / name / mark));
    ABX_RETURN_IF_ERROR(RemoveTree(cache / name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PruneReport> Runs::Prune(const PruneOptions& options) const {
  ABX_RETURN_IF_ERROR(context_->state.Create());
  const absl::Time cutoff = absl::Now() - options.older_than;
  ABX_ASSIGN_OR_RETURN(const std::vector<RunResult> runs, List());
  PruneReport report;
  for (const RunResult& listed : runs) {
    if (listed.status == RunStatus::kRunning || EndOfRun(*context_, listed) > cutoff) continue;
    // On a full disk it may not be possible to tell whether a killed run did anything.
    const RunResult run = options.unapplied ? listed : WithWork(*context_, listed).value_or(listed);
    const fs::path directory = context_->RunDirectory(run.id);
    if (HasUnappliedWork(directory, run)) {
      report.unapplied.push_back(run);
      if (!options.unapplied) continue;
    }
    // Files go first: on a full disk that makes room for the journal's own change.
    ABX_ASSIGN_OR_RETURN(const bool files_went, PruneFiles(directory));
    ABX_ASSIGN_OR_RETURN(const bool events_went, PruneEvents(*context_, run.id));
    if (files_went || events_went) report.pruned.push_back(run.id);
  }
  const fs::path& state = context_->state.directory();
  ABX_RETURN_IF_ERROR(PruneCache(state / "cache", "list", cutoff));
  // A run that is under way may have started from an image long ago.
  if (std::ranges::none_of(runs,
                           [](const RunResult& run) { return run.status == RunStatus::kRunning; }))
    ABX_RETURN_IF_ERROR(PruneCache(state / "images", "env", cutoff));
  ABX_RETURN_IF_ERROR(PruneCache(state / "packages", "", cutoff));
  // Also if nothing went now: an earlier call may have been cut short.
  ABX_RETURN_IF_ERROR(JournalAccess::Of(context_->journal).Scrub());
  return report;
}

absl::StatusOr<std::vector<std::string>> Runs::Prune(absl::Duration older_than) const {
  ABX_ASSIGN_OR_RETURN(PruneReport report, Prune(PruneOptions{.older_than = older_than}));
  return std::move(report.pruned);
}

}  // namespace agentbox
