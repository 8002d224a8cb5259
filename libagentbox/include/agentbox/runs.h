#pragma once

// Starting recorded work, and everything that can be done with the record afterwards.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/audit.h"
#include "agentbox/credential.h"
#include "agentbox/export.h"
#include "agentbox/journal.h"
#include "agentbox/landing.h"
#include "agentbox/live.h"
#include "agentbox/merge.h"
#include "agentbox/result.h"
#include "agentbox/review.h"
#include "agentbox/run_options.h"
#include "agentbox/session.h"
#include "agentbox/steps.h"

namespace agentbox {

struct ReplayOptions {
  std::string run = "last";
  std::vector<std::string> agents = {};  // Each is AGENT or AGENT:MODEL. Empty means the run's own.
  size_t repeat = 1;
  size_t jobs = 0;          // How many run at once; 0 means 4.
  RunOptions changes = {};  // What is set here replaces the run's own.
};

struct RerunOptions {
  // The patch is the difference up to the commit `head` if that is given, and otherwise this file.
  std::filesystem::path patch = {};
  std::string base = {};  // By default the receipt's.
  std::string head = {};
  std::optional<std::vector<std::string>> checks = {};  // In place of the receipt's.
  Grants grants = {};
};

struct LoginOptions {
  std::string agent = {};
  std::vector<std::string> args = {};  // For its command.
  std::optional<TerminalSize> terminal = {};
  int input_fd = -1;
  // Neither redacted nor recorded: it holds the address and the code that the person needs.
  std::function<void(Channel, std::string_view)> on_output = {};
};

struct ExecOptions {
  std::vector<std::string> argv = {};
  int input_fd = -1;  // Unset means no input.
  // on_output gets the exact bytes, except that the value of a granted secret is masked. With
  // `raw_output` not even that is, and with `redact_output` it gets what the journal has.
  bool raw_output = false;
  std::optional<TerminalSize> terminal = {};
  Grants grants = {};
  bool redact_output = false;
};

// A person's terminal, for Runs::Rejoin and Runs::Shell.
struct Seat {
  std::optional<TerminalSize> terminal = {};
  int input_fd = -1;  // Unset means no input.
};

struct ExportOptions {
  Disclosure disclosure = {};
  bool embed_patch = false;
  bool allow_secrets = false;  // Embed the patch even if it holds a granted secret.
  // One with the action "receipts" for this key. The receipt is then trusted for its issuer too.
  std::optional<Credential> mandate = {};
  // The messages of its steps too, which hold source code. Otherwise it has only their digests.
  bool embed_steps = false;
  // Files of P-256 or Ed25519 keys that sign it too, besides that of receipts.sign_with. Each has a
  // private key, or the public one of a key in ssh-agent.
  std::vector<std::string> sign_with = {};
};

struct PruneOptions {
  absl::Duration older_than = absl::InfiniteDuration();
  bool unapplied = false;  // Also remove work that was never applied or checked out.
};

struct PruneReport {
  std::vector<std::string> pruned = {};
  // The old runs with work that was never applied or checked out. They were left whole, unless
  // PruneOptions::unapplied was set.
  std::vector<RunResult> unapplied = {};
};

// A list of tasks that was handed to the orchestrator.
struct AGENTBOX_EXPORT JobInfo {
  std::string ToJson() const;

  std::string id;
  std::string orchestrator;  // "local", "slurm" or "kubernetes".
  // "running" while a process waits for it, "unattended" if none does, "cancelled" or "done".
  std::string status;
  absl::Time started;
  std::filesystem::path project;
  size_t tasks = 0;
  std::vector<std::string> runs = {};  // Of the tasks that have a result.
};

// Work that is under way. Safe on any thread. Destroying it cancels the work and waits, unless it
// was detached or rejoined.
class AGENTBOX_EXPORT Run {
 public:
  Run(Run&& other) noexcept;
  Run& operator=(Run&& other) noexcept;
  ~Run();

  // With retries, that of the first run. Wait gives the result of the last.
  const std::string& id() const;
  // As Session::agent. An exec has none.
  const std::optional<Actor>& agent() const;
  // An agent that fails is a result. Only the library's own failure is a Status.
  absl::StatusOr<RunResult> Wait() const;
  // Whether Wait would now return at once.
  bool WaitFor(absl::Duration patience) const;
  void Cancel() const;
  void Resize(TerminalSize size) const;
  // Redacts and records `json`, and adds it as a line to the file that $AGENTBOX_INBOUND names in
  // the box. FailedPrecondition unless the run was started with `inbound` and is under way;
  // OutOfRange past 16 MiB in all.
  absl::Status Notify(std::string_view json) const;
  // Leaves the work to go on, and Wait then gives a result that is still kRunning. So does
  // the key Ctrl-\ on its terminal, and another's Rejoin. FailedPrecondition if this process holds
  // it.
  absl::Status Detach() const;
  // Whether the agent has a terminal, on which its output is to be shown as it is.
  bool interactive() const;

  class AGENTBOX_HIDDEN Impl;

 private:
  friend class RunAccess;
  explicit Run(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// Several runs that are under way, as Run. Their progress starts with a label in brackets.
class AGENTBOX_EXPORT Batch {
 public:
  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();

  // Its id, if it is a job that can be resumed.
  const std::string& job() const;
  // In the order in which they were asked for. Those that had not started when it was cancelled are
  // left out, and of a job, all that have no result.
  absl::StatusOr<std::vector<RunResult>> Wait() const;
  void Cancel() const;
  // Lets Wait return, as destroying it does. Runs here are cancelled, but a cluster goes on.
  void Leave() const;

  class AGENTBOX_HIDDEN Impl;

 private:
  explicit Batch(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// A handle: cheap to copy, safe on any thread, and valid after its Runtime has gone.
//
// Wherever a `run` is taken, it is an id, a name, a unique prefix of an id, or "last": the run of
// this project that last started or ended. NotFound otherwise. A method that changes or starts
// something takes "last" as Choose does. "RUN:NAME" is the run's work on another repository.
class AGENTBOX_EXPORT Runs {
 public:
  // Each of these checks what it can before anything is recorded. PermissionDenied if the
  // project's manifest is not trusted; FailedPrecondition for a missing repository, agent or key.

  // Runs an agent on a disposable copy of the project, then the checks on its patch.
  absl::StatusOr<Run> Start(const RunOptions& options, RunObserver observer = {}) const;
  // Runs one command in the project itself.
  absl::StatusOr<Run> Exec(const ExecOptions& options, RunObserver observer = {}) const;
  absl::StatusOr<Session> Open(const SessionOptions& options, RunObserver observer = {}) const;
  absl::StatusOr<LiveSession> OpenLive(const SessionOptions& options,
                                       RunObserver observer = {}) const;
  // Takes over a live session that was detached, from any process of this user. FailedPrecondition
  // if it has ended, or another has it. `approve` and `on_event` are called only if the session was
  // opened with one of the same.
  absl::StatusOr<LiveSession> Attach(std::string_view run, RunObserver observer = {}) const;
  // The next three reach a run in any process of this user. FailedPrecondition, with what can still
  // be done, if it has ended. "last" is as for Cancel.
  // Follows an agent's run, from the end of what it has shown so far, and takes over its terminal.
  // `approve` and `on_event` are as for Attach.
  absl::StatusOr<Run> Rejoin(std::string_view run, const Seat& seat = {},
                             RunObserver observer = {}) const;
  // Lets its boxes reach more hosts, at once. A run that goes on with it keeps them.
  absl::Status Allow(std::string_view run, const std::vector<std::string>& hosts) const;
  // Runs a person's command, by default a shell, in a box beside the agent's, with its workspace
  // and HOME. The run waits for it. Its Run's result has only the id, the status and the exit
  // status. Once the run has ended, this is a new one of the kind "shell" that goes on with its
  // files.
  absl::StatusOr<Run> Shell(std::string_view run, const std::vector<std::string>& argv,
                            const Seat& seat, RunObserver observer = {}) const;
  // At most 100 runs each. Those of BestOf share the budget evenly, and "last" then means the best.
  absl::StatusOr<Batch> Replay(const ReplayOptions& options, RunObserver observer = {}) const;
  absl::StatusOr<Batch> BestOf(const RunOptions& options, size_t count, size_t jobs = 0,
                               RunObserver observer = {}) const;
  // Hands up to 1,000 tasks to the orchestrator as one job; so does Replay, where that is a
  // cluster. `jobs` is as for Replay, but on a cluster 0 means no limit, and only on_progress is
  // called. Wait gives Unavailable if a task has no result after its retries.
  absl::StatusOr<Batch> StartAll(const std::vector<RunOptions>& tasks, size_t jobs = 0,
                                 RunObserver observer = {}) const;
  // In the next three, `job` is an id, the start of one, or "last".
  // Goes on with the tasks that have no result. FailedPrecondition while another process does.
  absl::StatusOr<Batch> ResumeJob(std::string_view job, RunObserver observer = {}) const;
  // From any process, and without waiting. False if it is done.
  absl::StatusOr<bool> CancelJob(std::string_view job) const;
  // Those so far, in the order of their tasks.
  absl::StatusOr<std::vector<RunResult>> JobResults(std::string_view job) const;
  absl::StatusOr<JobInfo> GetJob(std::string_view job) const;
  // Newest first.
  absl::StatusOr<std::vector<JobInfo>> Jobs() const;
  // Repeats the checks of a verified receipt under this project's policy. Wait gives DataLoss if
  // base and patch do not give the receipt's tree.
  absl::StatusOr<Run> Rerun(const Verification& receipt, const RerunOptions& options,
                            RunObserver observer = {}) const;

  // Runs checks on the head of a range, in a new box under this project's policy and set-up, with
  // no cache. They are `checks`, or else the report's, or else the manifest's.
  absl::StatusOr<Run> CheckHead(const RangeReport& report,
                                const std::optional<std::vector<std::string>>& checks = {},
                                const Grants& grants = {}, RunObserver observer = {}) const;

  // Signs an agent in, in a box, and keeps that login for its later runs. Aborted if it left none.
  absl::Status Login(const LoginOptions& options) const;
  // Whether there was one.
  absl::StatusOr<bool> Logout(const std::string& agent) const;

  // Newest first, from every project. A `limit` of 0 means all.
  absl::StatusOr<std::vector<RunResult>> List(size_t limit = 0) const;
  // InvalidArgument for a status that there is not.
  absl::StatusOr<FoundRuns> Search(const RunQuery& query) const;
  // Of a run that has no seal, this reads the hosts and steps so far from its events. The two above
  // do not.
  absl::StatusOr<RunResult> Get(std::string_view run) const;
  // The same with its answer, and why it failed.
  absl::StatusOr<Review> GetReview(std::string_view run) const;
  // What the runs of every project that started since then came to.
  absl::StatusOr<Audit> GetAudit(absl::Time since = absl::InfinitePast()) const;
  // As Get, for a run that is to be acted on: FailedPrecondition if "last" overlapped with another
  // run of this project, so that either could be meant.
  absl::StatusOr<RunResult> Choose(std::string_view run) const;
  // A run with its replays, or those of the run that it replays, and with the other tries of a
  // BestOf. Oldest first.
  absl::StatusOr<std::vector<RunResult>> WithReplays(std::string_view run) const;
  // Asks whichever process has the run to cancel it, and does not wait. False if it has ended.
  // Here "last" is this project's one live run; FailedPrecondition if it has several.
  absl::StatusOr<bool> Cancel(std::string_view run) const;
  // The agent's last message, as the record has it; empty if there is none.
  absl::StatusOr<std::string> Answer(std::string_view run) const;
  // Visits the events so far, from `first` on, until `visit` returns false.
  absl::Status Events(std::string_view run, uint64_t first,
                      const std::function<bool(const Event&)>& visit) const;

  // Its steps so far; none if no agent worked in it, or it is older than steps or has been pruned.
  // DataLoss if a message is not the one that was recorded.
  absl::StatusOr<std::vector<Step>> Steps(std::string_view run,
                                          const StepOptions& options = {}) const;
  // The steps in which `text` occurs, whatever its case: of one run, or of all of
  // this project's, newest run first.
  absl::StatusOr<std::vector<Step>> SearchSteps(std::string_view text,
                                                std::string_view run = {}) const;
  // The lines of a file that the run added or changed. `file` is relative to the directory that the
  // runtime was opened in.
  absl::StatusOr<std::vector<BlamedLine>> Blame(std::string_view run,
                                                const std::filesystem::path& file) const;
  // The next two wait for their result, and are on the record as runs that "last" passes over.
  // Runs the checks on steps' files until it has the step at which their result turned.
  absl::StatusOr<Bisection> Bisect(const BisectOptions& options, RunObserver observer = {}) const;
  // Runs the same agent from the same files against the recorded replies, with no network or key.
  // DataLoss if the record has been altered.
  absl::StatusOr<Playback> PlayBack(const PlaybackOptions& options,
                                    RunObserver observer = {}) const;

  // From here to CheckoutStep, each first takes the work of a run that was killed; see
  // RunResult::recovered.
  // Writes the patch, which is not redacted; of a live run, as its files are now. DataLoss if it is
  // not the one that was recorded.
  absl::Status Diff(std::string_view run, const Writer& out, const DiffOptions& options = {}) const;
  // Merges the patch into the project's files, three ways from its base, whole or not at all. With
  // a branch it commits the work on its base instead, as the user, with trailers that name the
  // receipt, which it attaches for VerifyRange. The files and the index stay as they are. An edited
  // submodule gets a branch of that name too. Untracked files that only Origin::dirty carried in
  // are left out. Aborted on a conflict or if a hook refuses; PermissionDenied if the work holds a
  // granted secret.
  absl::StatusOr<Landing> Land(std::string_view run, const LandOptions& options = {}) const;
  // Three short forms of that. The second returns the paths in conflict, and the third the commit.
  absl::Status Apply(std::string_view run, bool allow_secrets = false) const;
  absl::StatusOr<std::vector<std::string>> ApplyWithMarkers(std::string_view run,
                                                            bool allow_secrets = false) const;
  absl::StatusOr<std::string> Commit(std::string_view run, const std::string& branch,
                                     bool allow_secrets = false) const;
  // Lands the work on a branch, pushes that with its receipts, and
  // opens a pull request through `gh` or `glab`.
  absl::StatusOr<PullRequest> OpenPullRequest(std::string_view run,
                                              const PullRequestOptions& options = {}) const;
  // Writes the run's final files, with those that the patch left out, to a new or empty directory,
  // as a repository with the agent's branches and stashes and none of its hooks or settings.
  // Returns warnings about what could not be written. With one of a live session's savepoints, it
  // writes those files, and each .git among them as .git.from-box.
  absl::StatusOr<std::vector<std::string>> Checkout(std::string_view run,
                                                    const std::filesystem::path& directory,
                                                    const std::string& savepoint = {}) const;
  // The same with the files after a step, as uncommitted changes. Step 0 is the start.
  absl::StatusOr<std::vector<std::string>> CheckoutStep(std::string_view run,
                                                        const std::filesystem::path& directory,
                                                        uint64_t step) const;
  // Writes NAME/SKILL.md in `directory`, by default the project's .agents/skills, and returns its
  // path. Aborted unless the run passed.
  absl::StatusOr<std::filesystem::path> Promote(std::string_view run, const std::string& name,
                                                const std::filesystem::path& directory = {}) const;

  absl::StatusOr<std::string> Export(std::string_view run, const ExportOptions& options = {}) const;
  // These two stream the receipt. The file appears whole or not at all.
  absl::Status ExportTo(std::string_view run, const ExportOptions& options,
                        const Writer& out) const;
  absl::Status ExportFile(std::string_view run, const ExportOptions& options,
                          const std::filesystem::path& file) const;

  // The messages that its steps name, one a line, for VerifyMessages.
  absl::StatusOr<std::string> ExportMessages(std::string_view run) const;
  // Its steps in the Agent Trajectory Interchange Format, which Harbor reads. It is not signed.
  absl::StatusOr<std::string> ExportTrajectory(std::string_view run) const;

  // The console's page of the run as one file, which needs nothing else. It has the steps and the
  // patch, redacted, says what it leaves out, and is not signed.
  absl::StatusOr<std::string> ExportPage(std::string_view run, bool allow_secrets = false) const;

  // The did:nostr to expect of the run's receipt: the key that recorded it, or that sent it to a
  // cluster. The receipt of such a run discloses all events or none.
  absl::StatusOr<std::string> Signer(std::string_view run) const;

  // Verifies one run, or with an empty `run` every stream, and that no run was removed. That
  // covers the messages and savepoints of steps. The keys of
  // the state directory are expected, and `signer` too if it is given.
  absl::StatusOr<std::vector<Verification>> VerifyChain(std::string_view run = {},
                                                        std::string_view signer = {}) const;

  // The latest checkpoint of a run, or with an empty `run` of the main stream. Kept elsewhere, it
  // lets VerifySince show that what came before it was neither rolled back nor rewritten.
  absl::StatusOr<std::string> LatestCheckpoint(std::string_view run = {}) const;
  absl::StatusOr<Verification> VerifySince(std::string_view checkpoint,
                                           std::string_view signer = {}) const;

  // Copies the journal, local slots, patches and trust into a new directory, even while runs write.
  // Secrets, HOMEs and workspaces stay behind, and so does the key unless `with_key` is set.
  absl::Status Backup(const std::filesystem::path& directory, bool with_key = false) const;
  // Removes the events and the work of each run that ended longer ago than that. Seals stay, so the
  // runs are still listed and verify; one that was killed is sealed first. Cached set-ups, images
  // and packages that were not used in that time go too.
  absl::StatusOr<PruneReport> Prune(const PruneOptions& options) const;

  struct AGENTBOX_HIDDEN Impl;

 private:
  friend class Runtime;
  friend class RuntimeAccess;
  explicit Runs(std::shared_ptr<const Impl> impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace agentbox
