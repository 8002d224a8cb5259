#pragma once

// A job in the submitter's state directory:
//   job.json   what was asked; for a cluster, the same signed document as in its bundle
//   runs/N     the id of task N's run
//   attempt    the latest that was sent to a cluster, and the last that may be
//   cancelled  put there by any process
//   lock       held by the process that waits for it

#include "run/run_plan.h"
#include "run/stored_options.h"

namespace agentbox {

inline constexpr int kJobFormat = 1;
inline constexpr size_t kMaxJobBytes = size_t{256} << 20;

class JobRecord {
 public:
  // `document` has "id", "tasks", "orchestrator" and "jobs".
  static absl::StatusOr<JobRecord> Create(const ProjectStore& store, const Json& document);
  // `job` is an id, the start of one, or "last".
  static absl::StatusOr<JobRecord> Find(const ProjectStore& store, std::string_view job);
  // Those whose id starts with `prefix`, newest first.
  static std::vector<JobRecord> All(const ProjectStore& store, std::string_view prefix = {});

  std::string id() const { return document_["id"].bytes(); }
  const Json& document() const { return document_; }
  const Json::Array& tasks() const { return document_["tasks"].items(); }
  std::string_view orchestrator() const { return document_["orchestrator"].str(); }
  bool local() const { return orchestrator() == "local"; }
  // How many tasks run at once, or 0.
  uint64_t jobs() const { return document_["jobs"].count().value_or(0); }
  fs::path bundle() const { return document_["bundle"].bytes(); }
  const Json& settings() const { return document_["fleet"]; }  // Of its cluster.
  bool cancelled() const { return Exists(File("cancelled")); }
  absl::Status MarkCancelled() const { return ReplaceFile(File("cancelled"), "", 0600); }
  fs::path File(std::string_view name) const { return directory_ / name; }

  // FailedPrecondition if another process waits for it.
  absl::StatusOr<UniqueFd> Lock() const;
  absl::Status NoteRun(size_t task, const std::string& run) const;
  // Nothing unless the task's run has come to its own end.
  std::optional<RunResult> ResultOf(const RunStore& runs, size_t task) const;
  std::vector<size_t> Missing(const RunStore& runs) const;
  std::vector<RunResult> Results(const RunStore& runs) const;
  JobInfo Describe(const RunStore& runs) const;

 private:
  JobRecord(fs::path directory, Json document)
      : directory_(std::move(directory)), document_(std::move(document)) {}

  fs::path directory_;
  Json document_;
};

// The members that every job's document has.
Json NewJobDocument(const ProjectStore& store, const std::string& id, std::string_view orchestrator,
                    size_t jobs);

// For what a job may hold: it knows the user's secrets.
absl::StatusOr<Redactor> JobRedactor(const ProjectStore& store);

// What can be written down of a task. FailedPrecondition if redaction would change it, or if it
// depends on the checkout's files.
absl::StatusOr<Json> TaskToJson(const RunOptions& task, const Redactor& redactor);

// `task` for "AGENT" or "AGENT:MODEL".
RunOptions WithAgent(RunOptions task, std::string_view agent);

}  // namespace agentbox
