#pragma once

// The merge check on a range of commits, and the receipts that travel with them. Nothing here needs
// a state directory or a key. Safe on any thread.
//
//   absl::StatusOr<RangeReport> report = VerifyRange({.range = "main..fix", .signers = {did}});
//   if (report.ok() && report->ok()) Merge();

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/result.h"

namespace agentbox {

struct RangeOptions {
  std::filesystem::path project = ".";
  std::string range = {};  // "BASE..HEAD". BASE alone means up to HEAD.
  // Keys to trust besides the policy's, as ParseSigner takes them.
  std::vector<std::string> signers = {};
  // The merge policy's path in BASE, which must then have it. By default .agentbox/merge.toml.
  std::string policy = {};
  std::string approved = {};  // The commit that a person has approved. It counts if it is the head.
  std::optional<absl::Time> at = {};  // When keys must still be valid; by default now.
};

// Lines in a row, or a change to a file as a whole.
struct AGENTBOX_EXPORT JudgedChange {
  // Such as "a.c:3-5", "a.c:7 (removed)" or "a.png".
  std::string Place() const;

  std::string path;
  // "added"; "removed"; "omitted" for a run's lines that the commit lacks; "kept" for lines that a
  // run removed and the commit has; or "file" for a name, a mode, or contents that are not text.
  std::string kind;
  uint64_t first = 0;  // From 1. Only removed lines are counted in the file before the commit.
  uint64_t count = 0;
  // "run"; "person" where no run is claimed; "differs" where one is and did not make this; or
  // "unproven" where the claimed run's receipt is missing, damaged or not trusted.
  std::string by = {};
  std::string run = {};  // The id, if a run made it.
};

struct AGENTBOX_EXPORT JudgedCommit {
  // Such as "runs +40 -2, people +1 -1".
  std::string Totals() const;

  std::string id;
  std::string subject;
  // "differs" or "unproven" if any of it is; or else "run", "person", "mixed", or "empty" for a
  // commit that changes nothing, as a clean merge does.
  std::string verdict = {};
  std::vector<JudgedChange> changes = {};
};

struct CoveredRun {
  RunResult run;
  std::string signer;   // The trusted key, by its name in the policy or else its id.
  std::string receipt;  // As `git show` takes it.
  uint64_t lines_added = 0;
  uint64_t lines_removed = 0;
};

struct RangeRefusal {
  // A key of the merge policy, or "receipt", "differs", "insecure", "policy" or "rerun".
  std::string rule;
  std::string commit;
  std::string reason;
  std::vector<std::string> places = {};  // Each as JudgedChange::Place.
};

struct AGENTBOX_EXPORT RangeReport {
  bool ok() const { return refusals.empty(); }
  // Takes in the result of Runs::CheckHead, and refuses the range unless that passed.
  void AddRerun(const RunResult& result);
  // Such as "3 commits: runs +40 -2, people +1 -1".
  std::string Totals() const;
  std::string ToJson() const;
  // For a pull request. It is cut short to fit, and says so.
  std::string ToMarkdown() const;

  std::string base;
  std::string head;
  std::string merge_base;
  std::string policy;                 // Its path; empty if BASE has none.
  std::vector<JudgedCommit> commits;  // Parents first.
  std::vector<CoveredRun> runs;
  std::vector<RangeRefusal> refusals;
  // For Runs::CheckHead: the policy's checks, or else those of the runs.
  std::vector<CheckResult> checks;
  std::optional<RunResult> rerun;
};

// A range that may not be merged is a report with refusals. A Status means that it could not be
// judged: NotFound or FailedPrecondition, saying what to fetch, for commits that are missing or
// shallow; InvalidArgument for a bad policy, or if neither that nor `signers` names a key.
AGENTBOX_EXPORT absl::StatusOr<RangeReport> VerifyRange(const RangeOptions& options);

struct ShareOptions {
  std::filesystem::path project = ".";
  std::string remote = {};  // A name or a URL; by default the one that `git push` would use.
};

// Pushes the receipts that the last 10,000 commits of `revisions` name, by default HEAD's. Returns
// the refs that the remote lacked.
AGENTBOX_EXPORT absl::StatusOr<std::vector<std::string>> PushReceipts(
    const ShareOptions& options, const std::vector<std::string>& revisions = {});
// Fetches all of the remote's, and returns the refs that are new here.
AGENTBOX_EXPORT absl::StatusOr<std::vector<std::string>> FetchReceipts(const ShareOptions& options);
// Has plain `git fetch` and `git push` carry them in this clone, by a refspec and a pre-push hook.
// AlreadyExists, with the line to add, if there is another such hook.
AGENTBOX_EXPORT absl::Status FollowReceipts(const ShareOptions& options);

}  // namespace agentbox
