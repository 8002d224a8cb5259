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

#include "agentbox/export.h"
#include "agentbox/journal.h"
#include "agentbox/result.h"
#include "agentbox/session.h"

namespace agentbox {

struct RunOptions {
  std::string agent = {};  // "codex", "claude", "custom" or one of the manifest's.
  std::string task = {};   // At most 100,000 bytes.
  // Shell commands that must pass on the patch. Unset means the manifest's.
  std::optional<std::vector<std::string>> checks = {};
  std::string model = {};
  // A shell command to run in place of the agent's own. {task} in it stands for the task, as one
  // word.
  std::string command = {};
  std::vector<std::string> args = {};  // Passed on to the agent.
  Grants grants = {};
  bool keep_workspace = false;
};

struct ExecOptions {
  std::vector<std::string> argv = {};
  int input_fd = -1;  // Unset means no input.
  bool raw_output =
      false;  // on_output gets the bytes as they are. The journal's are still redacted.
  std::optional<TerminalSize> terminal = {};
  Grants grants = {};
};

struct ExportOptions {
  Disclosure disclosure = {};
  bool embed_patch = false;
  bool allow_secrets = false;  // Embed the patch even if it holds a granted secret.
};

// Work that is under way. Safe on any thread. Destroying it cancels the work and waits.
class AGENTBOX_EXPORT Run {
 public:
  Run(Run&& other) noexcept;
  Run& operator=(Run&& other) noexcept;
  ~Run();

  const std::string& id() const;
  // As Session::agent. An exec has none.
  const std::optional<Actor>& agent() const;
  // An agent that fails is a result. Only the library's own failure is a Status.
  absl::StatusOr<RunResult> Wait() const;
  // Whether Wait would now return at once.
  bool WaitFor(absl::Duration patience) const;
  void Cancel() const;
  void Resize(TerminalSize size) const;

  class AGENTBOX_HIDDEN Impl;

 private:
  friend class Runs;
  explicit Run(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

// A handle: cheap to copy, safe on any thread, and valid after its Runtime has gone.
//
// Wherever a `run` is taken, it is an id, a unique prefix of one, or "last": the latest run of this
// project, or of any if this one has none. NotFound otherwise.
class AGENTBOX_EXPORT Runs {
 public:
  // Each of these three checks what it can before anything is recorded. PermissionDenied if the
  // project's manifest is not trusted; FailedPrecondition for a missing repository, agent or key.

  // Runs an agent on a disposable copy of the project, then the checks on its patch.
  absl::StatusOr<Run> Start(const RunOptions& options, RunObserver observer = {}) const;
  // Runs one command in the project itself.
  absl::StatusOr<Run> Exec(const ExecOptions& options, RunObserver observer = {}) const;
  absl::StatusOr<Session> Open(const SessionOptions& options, RunObserver observer = {}) const;

  // Newest first, from every project. A `limit` of 0 means all.
  absl::StatusOr<std::vector<RunResult>> List(size_t limit = 0) const;
  absl::StatusOr<RunResult> Get(std::string_view run) const;
  // Asks whichever process has the run to cancel it, and does not wait. False if it has ended.
  absl::StatusOr<bool> Cancel(std::string_view run) const;
  // Visits the events so far, from `first` on, until `visit` returns false.
  absl::Status Events(std::string_view run, uint64_t first,
                      const std::function<bool(const Event&)>& visit) const;

  // Writes the patch, which is not redacted. DataLoss if it is not the one that was recorded.
  absl::Status Diff(std::string_view run, const Writer& out) const;
  // Applies the patch to the project's files, whole or not at all. Aborted if it no longer applies;
  // PermissionDenied if it holds a granted secret, unless `allow_secrets` is set.
  absl::Status Apply(std::string_view run, bool allow_secrets = false) const;

  absl::StatusOr<std::string> Export(std::string_view run, const ExportOptions& options = {}) const;
  // These two stream the receipt. The file appears whole or not at all.
  absl::Status ExportTo(std::string_view run, const ExportOptions& options,
                        const Writer& out) const;
  absl::Status ExportFile(std::string_view run, const ExportOptions& options,
                          const std::filesystem::path& file) const;

  // The did:nostr that signs the run's receipt: the key that recorded it.
  absl::StatusOr<std::string> Signer(std::string_view run) const;

  // Verifies one run, or with an empty `run` every stream, and that no run was removed. The keys of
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
  // Removes the events, patch and workspace of each run that ended longer ago than that, and
  // returns their ids. Seals stay, so the runs are still listed and verify. An unsealed run keeps
  // its events.
  absl::StatusOr<std::vector<std::string>> Prune(absl::Duration older_than) const;

  struct AGENTBOX_HIDDEN Context;

 private:
  friend class Runtime;
  explicit Runs(std::shared_ptr<const Context> context);

  std::shared_ptr<const Context> context_;
};

}  // namespace agentbox
