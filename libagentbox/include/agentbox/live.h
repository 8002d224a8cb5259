#pragma once

// A session whose sandbox stays alive, so that servers, shells and /tmp last from one call to the
// next. A keeper process holds it; docs/live.md is the guide.
//
//   auto session = runtime->runs().OpenLive({.task = "Fix the page"});
//   auto server = session->Start({.script = "npm run dev"});
//   auto url = session->WaitForPort(3000);

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "agentbox/export.h"
#include "agentbox/live_files.h"
#include "agentbox/session.h"

namespace agentbox {

struct ProcessInfo {
  uint64_t id = 0;   // Its number in the record.
  std::string line;  // Its command, redacted.
  absl::Time started;
  bool is_shell = false;
};

// Exact bytes, except that the value of a granted secret is masked.
struct OutputPiece {
  Channel channel = Channel::kStdout;
  std::string bytes;  // Empty at the end of the output.
};

// The workspace's files at one moment, ignored ones and .git included, with their modes and times.
struct Savepoint {
  std::string id;  // The same for the same files.
  uint64_t files = 0;
  uint64_t bytes = 0;
  // Files of over 1 GiB, what lies more than 200 directories deep, and in place what is guarded.
  std::vector<std::string> left_out = {};
};

// What LiveSession::Revoke takes back: each as it was granted, or by its name.
struct Revocation {
  std::vector<std::string> allow = {};
  std::vector<std::string> read_only = {};
  std::vector<std::string> env = {};
  std::vector<std::string> secrets = {};
};

// A handle: cheap to copy and safe on any thread. The process does not end with it. A session
// remembers the last 256 that have ended; an older one is NotFound.
class AGENTBOX_EXPORT LiveProcess {
 public:
  uint64_t id() const { return id_; }

  // Of each stream, the result has the first and the last half of Command::capture, with a line
  // between them that says how much is missing. DeadlineExceeded after `patience`; it goes on then.
  absl::StatusOr<CommandResult> Wait(absl::Duration patience = absl::InfiniteDuration()) const;
  // The next piece of its output, of which nothing is lost however late it is asked for.
  // DeadlineExceeded after `patience`.
  absl::StatusOr<OutputPiece> Read(absl::Duration patience = absl::InfiniteDuration()) const;

  // These four give FailedPrecondition once it has ended, and for a shell's command.
  // Waits while 1 MiB is unread.
  absl::Status Write(std::string_view bytes) const;
  absl::Status CloseInput() const;
  // To its process group.
  absl::Status Signal(int signal) const;
  absl::Status Resize(TerminalSize size) const;

  // Each ends it and all that it started, even what has left its group or has outlived it.
  // Terminate asks first, and kills after two seconds. Neither waits.
  absl::Status Terminate() const;
  absl::Status Kill() const;

 private:
  friend class LiveSession;
  friend class LiveShell;
  LiveProcess(std::shared_ptr<KeeperClient> client, uint64_t id);

  std::shared_ptr<KeeperClient> client_;
  uint64_t id_;
};

struct ShellCommand {
  std::string script = {};  // At most 1 MiB. Its input is empty.
  // It ends the command and what that started. A bash goes on, with its state.
  std::optional<absl::Duration> timeout = {};
  size_t capture = size_t{1} << 20;
};

// One shell that keeps its directory, variables, functions and jobs. A handle, as LiveProcess is.
// It runs one command at a time: FailedPrecondition while it is busy, and once it has exited.
class AGENTBOX_EXPORT LiveShell {
 public:
  uint64_t id() const { return id_; }

  absl::StatusOr<CommandResult> Run(const ShellCommand& command) const;
  absl::StatusOr<LiveProcess> Start(const ShellCommand& command, bool in_foreground = false) const;
  // Ends it, with its jobs.
  absl::Status Close() const;

 private:
  friend class LiveSession;
  LiveShell(std::shared_ptr<KeeperClient> client, uint64_t id);

  std::shared_ptr<KeeperClient> client_;
  uint64_t id_;
};

// From Runs::OpenLive, Runs::Attach or Fork. Safe on any thread. Destroying it before Finish
// cancels the work and seals the record, unless it came from Attach; that one is detached again.
// Every call gives Unavailable if the keeper has died, and FailedPrecondition after Finish or
// Detach.
class AGENTBOX_EXPORT LiveSession {
 public:
  LiveSession(LiveSession&& other) noexcept = default;
  LiveSession& operator=(LiveSession&& other) noexcept;
  ~LiveSession();

  // These seven are as in Session.
  const std::string& id() const;
  const std::filesystem::path& workspace() const;
  const Actor& agent() const;
  Toolbox tools() const;
  absl::Status Record(std::string_view kind, std::string_view json,
                      Source source = Source::kClaimed) const;
  absl::Status AddUsage(const Usage& usage) const;
  void Cancel() const;

  // Runs a command and waits for it. What it leaves in the background goes on.
  absl::StatusOr<CommandResult> Run(const Command& command) const;
  // Without an `input`, the process reads what LiveProcess::Write gives. box.timeout does not
  // apply. `in_foreground` starts it as Run does, for a caller that wants to be able to end it:
  // there is nothing to Read, and Wait gives its result once.
  absl::StatusOr<LiveProcess> Start(const Command& command, bool in_foreground = false) const;
  // bash, or sh where the box has none. Only the command's `env` and `directory` count.
  absl::StatusOr<LiveShell> OpenShell(const Command& command = {}) const;
  // Those that are running, oldest first, and a handle for one of them.
  absl::StatusOr<std::vector<ProcessInfo>> Processes() const;
  LiveProcess ProcessWith(uint64_t id) const;
  LiveShell ShellWith(uint64_t id) const;

  LiveFiles files() const;
  // Waits until something in the box listens on `port`, and returns the "http://127.0.0.1:PORT" of
  // the host that leads there, for any protocol. DeadlineExceeded after `patience`.
  absl::StatusOr<std::string> WaitForPort(uint16_t port,
                                          absl::Duration patience = absl::Minutes(1)) const;

  // Ends the step that is under way, and begins one that `text` describes; see Runs::Steps.
  absl::Status MarkStep(const std::string& text) const;

  // Processes go on meanwhile, and are not saved. OutOfRange once the savepoints fill box.disk.
  absl::StatusOr<Savepoint> Save() const;
  // In the next three, a savepoint is the id of one of this session's, or of one that it inherited;
  // NotFound otherwise. An empty one means the files as they are.
  // Returns a savepoint of what was there, so that this can be undone.
  absl::StatusOr<Savepoint> Restore(const std::string& savepoint) const;
  // As git writes a patch, and without any .git. It is not redacted.
  absl::StatusOr<std::string> Diff(const std::string& from, const std::string& to = {}) const;
  // A new session with those files, a copy of HOME and the present grants, and no process. Its
  // record names this one, and its patch covers the work of both. It ends on its own.
  absl::StatusOr<LiveSession> Fork(const std::string& savepoint = {},
                                   RunObserver observer = {}) const;

  // Hosts change at once, and taking one back ends its connections. Variables change for later
  // processes. A change to paths or secrets needs a new sandbox, with an empty /tmp, and so is
  // FailedPrecondition while a process runs. A secret can be given only when the session opens.
  absl::Status Grant(const Grants& grants) const;
  absl::Status Revoke(const Revocation& revocation) const;

  // Leaves the session running, for Runs::Attach. If no one has it for `idle`, it is finished.
  absl::Status Detach(absl::Duration idle = absl::Minutes(30)) const;
  // Ends what still runs, and then is as Session::Finish.
  absl::StatusOr<RunResult> Finish() const;

 private:
  friend class Runs;
  explicit LiveSession(std::shared_ptr<KeeperClient> client);

  std::shared_ptr<KeeperClient> client_;
};

}  // namespace agentbox
