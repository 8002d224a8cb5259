#pragma once

// A keeper holds one run, or one live session and its forks, with their gates and recorders, so
// that they can outlive their host. It is a process of its own, unless the host's code must serve
// the session; then it is a thread there.

#include <list>

#include "run/live_run.h"
#include "wire/holder.h"

namespace agentbox {

// What a keeper needs to do as its host's runtime would.
struct Opening {
  Project project;
  fs::path state;
  std::string identity;  // The secret key.
  SessionOptions options;
  std::string why_bound;  // Why it cannot be detached; empty if it can.
};

// What a host must know of a session that it has been given.
struct SessionFacts {
  std::string id;
  fs::path directory;  // The run's, which has the keeper's socket.
  fs::path workspace;
  std::string agent_key;
  std::string mandate;
  Strings secrets;
};

class Keeper;

// One session in a keeper: its socket, its host, and when it ends.
class KeptSession {
 public:
  KeptSession(Keeper& keeper, Flag changed) : keeper_(keeper), changed_(std::move(changed)) {}

  absl::Status Begin(const Runner& runner, RunPlan plan, Hold hold);
  absl::StatusOr<SessionFacts> Prepare(const std::optional<LiveRun::Origin>& origin);
  // Serves it until it has finished.
  void Tend();

  // What hosts call, besides the methods of the LiveRun's parts.
  absl::StatusOr<SessionFacts> Attach(Hold hold);
  absl::Status Detach(std::optional<absl::Duration> idle);
  absl::StatusOr<SessionFacts> Fork(const std::string& savepoint, Hold hold);
  absl::Status Record(const std::string& kind, const std::string& json, Source source);
  absl::Status AddUsage(const Usage& usage);
  absl::Status Cancel();
  absl::StatusOr<RunResult> Finish();
  absl::StatusOr<std::string> ListTools();
  absl::StatusOr<std::string> CallTool(const std::string& name, const std::string& arguments);
  absl::Status ServeTools(UniqueFd input, UniqueFd output);
  absl::Status CloseTools();

 private:
  struct Visitor {
    explicit Visitor(UniqueFd socket) : link(std::move(socket)) {}

    KeeperLink link;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  std::shared_ptr<SessionHolder> CurrentHolder();
  absl::StatusOr<SessionFacts> Facts();
  // With `mutex_` held.
  absl::Status LetGo();
  void Admit();
  void DeliverEvents();
  // The failure with which it is now to be finished, if it is.
  std::optional<absl::Status> Review();
  absl::StatusOr<RunResult> End(absl::Status failure);

  Keeper& keeper_;
  Flag changed_;
  std::mutex mutex_;
  std::shared_ptr<SessionHolder> holder_;
  absl::Duration idle_ = absl::InfiniteDuration();
  absl::Time expires_ = absl::InfiniteFuture();
  bool ending_ = false;
  StopSource finished_;
  UniqueFd listener_;
  std::unique_ptr<LiveRun> run_;
  std::list<Visitor> visitors_;
};

class Keeper {
 public:
  using OpenRunner = std::function<absl::StatusOr<Runner>(const Opening&)>;

  // Takes one call on `socket`, and returns when the run or the last session has ended.
  static void Run(UniqueFd socket, OpenRunner open);

  absl::StatusOr<SessionFacts> Open(const Opening& opening, Hold hold);
  // The caller has then joined the run, and the socket leads to its desk.
  absl::StatusOr<Joined> Start(const Opening& opening, RunOptions options, Hold hold,
                               UniqueFd ending);
  // Safe on any thread.
  absl::StatusOr<SessionFacts> Launch(RunPlan plan, Hold hold,
                                      const std::optional<LiveRun::Origin>& origin);
  const std::string& why_bound() const { return why_bound_; }

 private:
  explicit Keeper(OpenRunner open) : open_(std::move(open)) {}

  OpenRunner open_;
  std::optional<Runner> runner_;
  std::string why_bound_;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::list<std::jthread> tending_;
  std::list<std::jthread> done_;
  std::shared_ptr<RunDesk> desk_;
  std::shared_ptr<Viewer> viewer_;
  std::optional<agentbox::Run> run_;
};

using KeeperCalls = Remote<&Keeper::Open, &Keeper::Start>;
using SessionCalls = Remote<
    &KeptSession::Attach, &KeptSession::Detach, &KeptSession::Fork, &KeptSession::Record,
    &KeptSession::AddUsage, &KeptSession::Cancel, &KeptSession::Finish, &KeptSession::ListTools,
    &KeptSession::CallTool, &KeptSession::ServeTools, &KeptSession::CloseTools,
    &LiveSandbox::WaitForPort, &LiveSandbox::Grant, &LiveSandbox::Revoke, &LiveProcesses::Start,
    &LiveProcesses::OpenShell, &LiveProcesses::StartInShell, &LiveProcesses::List,
    &LiveProcesses::Wait, &LiveProcesses::Read, &LiveProcesses::Write, &LiveProcesses::CloseInput,
    &LiveProcesses::Signal, &LiveProcesses::Resize, &LiveProcesses::End, &FileService::Read,
    &FileService::Write, &FileService::List, &FileService::Stat, &FileService::Remove,
    &FileService::Rename, &FileService::MakeDirectory, &FileService::MakeLink, &FileService::Watch,
    &FileService::Changes, &FileService::Unwatch, &SessionSavepoints::Save,
    &SessionSavepoints::Restore, &SessionSavepoints::Diff, &LiveRun::MarkStep>;

// The keeper's program has its host's socket as this descriptor.
inline constexpr int kKeeperFd = 3;

}  // namespace agentbox
