#include <sys/socket.h>
#include <unistd.h>

#include "base/file_watch.h"
#include "base/thread.h"
#include "keeper/keeper.h"
#include "net/http_server.h"

namespace agentbox {

absl::Status KeptSession::Begin(const Runner& runner, RunPlan plan, Hold hold) {
  RunObserver observer =
      SessionHolder::Observer(hold, std::bind_front(&KeptSession::CurrentHolder, this));
  holder_ = std::make_shared<SessionHolder>(std::move(hold), /*owns=*/true);
  ABX_LET(run_, LiveRun::Begin(runner, std::move(plan), std::move(observer)));
  ABX_LET(listener_, ListenBeneath(run_->session().directory().keeper()));
  return absl::OkStatus();
}

absl::StatusOr<SessionFacts> KeptSession::Prepare(const std::optional<LiveRun::Origin>& origin) {
  const absl::Status prepared = run_->Prepare(origin);
  if (prepared.ok()) return Facts();
  ABX_TRY(End(prepared).status());
  return prepared;
}

absl::StatusOr<SessionFacts> KeptSession::Facts() {
  const RecordedSession& session = run_->session();
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a host's session always has one.
  const Actor& agent = *session.agent();
  return SessionFacts{session.id(),         session.directory().path(),
                      session.workspace(),  agent.identity.RevealSecret(),
                      agent.mandate.json(), agent.secrets};
}

std::shared_ptr<SessionHolder> KeptSession::CurrentHolder() {
  const std::lock_guard lock(mutex_);
  return holder_;
}

void KeptSession::Admit() {
  UniqueFd socket = KeeperLink::AcceptOwn(listener_.get());
  if (!socket) return;
  Visitor& visitor = visitors_.emplace_back(std::move(socket));
  absl::StatusOr<std::jthread> thread = StartThread([this, &visitor] {
    const auto objects = std::tie(*this, run_->sandbox(), run_->processes(), run_->files(),
                                  run_->savepoints(), *run_);
    // A wait must not take output that the next host is owed.
    const std::function<StopToken()> stop = [this] {
      const std::shared_ptr<SessionHolder> holder = CurrentHolder();
      return holder ? holder->gone().token() : StopToken();
    };
    while (SessionCalls::ServeOne(visitor.link, objects, stop)) continue;
    visitor.done = true;
    changed_.Raise();
  });
  if (thread.ok()) {
    visitor.thread = *std::move(thread);
  } else {
    visitors_.pop_back();
  }
}

void KeptSession::DeliverEvents() {
  Recorder& recorder = run_->session().recorder();
  FileWatch commits;
  JournalAccess::Of(recorder.events().journal()).database().Notify(commits);
  do {
    if (const absl::Status delivered = recorder.DeliverEvents(); !delivered.ok()) {
      End(delivered).IgnoreError();
      return;
    }
  } while (commits.Await({finished_.token()}).ok());
}

std::optional<absl::Status> KeptSession::Review() {
  std::unique_lock lock(mutex_);
  if (pollfd host{holder_ ? holder_->fd() : -1, POLLRDHUP, 0}; poll(&host, 1, 0) > 0) {
    if (holder_->owns()) return absl::AbortedError("its host ended without finishing it");
    if (absl::Status left = LetGo(); !left.ok()) return left;
  }
  if (holder_) return std::nullopt;
  const bool cancelled = run_->session().executor().cancelled();
  ending_ = cancelled || absl::Now() >= expires_;
  if (!ending_) return std::nullopt;
  lock.unlock();
  return cancelled ? absl::OkStatus()
                   : run_->session().Warn(Cat("it was finished because no one attached for ",
                                              absl::FormatDuration(idle_)));
}

void KeptSession::Tend() {
  absl::StatusOr<std::jthread> delivering;
  if (run_->session().recorder().delivers_events())
    delivering = StartThread([this] { DeliverEvents(); });
  // Once it has been acted on, it is no longer waited for.
  StopToken cancellation = run_->session().executor().cancellation();
  while (!finished_.stopped()) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<SessionHolder> holder = holder_;
    const Deadline next{cancellation, holder ? absl::InfiniteFuture() : expires_};
    lock.unlock();
    std::array<pollfd, 3> polls = {{{changed_.fd(), POLLIN, 0},
                                    {listener_.get(), POLLIN, 0},
                                    {holder ? holder->fd() : -1, POLLRDHUP, 0}}};
    next.Poll(polls).IgnoreError();
    changed_.Lower();
    visitors_.remove_if([](const Visitor& visitor) { return visitor.done.load(); });
    if (polls[1].revents != 0) Admit();
    if (cancellation.stopped()) {
      cancellation = {};
      run_->processes().EndAll();
    }
    if (const std::optional<absl::Status> failure = Review()) End(*failure).IgnoreError();
  }
  listener_.Reset();
  if (const std::shared_ptr<SessionHolder> holder = CurrentHolder()) holder->gone().Stop();
  // The replies that are under way still go out.
  for (const Visitor& visitor : visitors_) shutdown(visitor.link.fd(), SHUT_RD);
  visitors_.clear();
}

absl::StatusOr<RunResult> KeptSession::End(absl::Status failure) {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  absl::StatusOr<RunResult> result = run_->Finish(std::move(failure));
  unlink(run_->session().directory().keeper().c_str());
  finished_.Stop();
  changed_.Raise();
  return result;
}

absl::StatusOr<RunResult> KeptSession::Finish() { return End(absl::OkStatus()); }

absl::Status KeptSession::LetGo() {
  std::exchange(holder_, nullptr)->gone().Stop();
  expires_ = absl::Now() + idle_;
  changed_.Raise();
  run_->files().UnwatchAll();
  const bool limited = idle_ != absl::InfiniteDuration();
  return run_->session().recorder().events().Append(
      SessionDetached{limited ? std::optional(idle_) : std::nullopt});
}

absl::Status KeptSession::Detach(std::optional<absl::Duration> idle) {
  if (!keeper_.why_bound().empty())
    return Unready("the session cannot outlive this process: ", keeper_.why_bound());
  if (idle && *idle <= absl::ZeroDuration())
    return Invalid("the idle limit must be more than zero");
  const std::lock_guard lock(mutex_);
  if (ending_ || !holder_) return AlreadyFinished();
  idle_ = idle.value_or(idle_);
  return LetGo();
}

absl::StatusOr<SessionFacts> KeptSession::Attach(Hold hold) {
  const std::lock_guard lock(mutex_);
  if (ending_) return AlreadyFinished();
  if (holder_) {
    return Unready("process ", holder_->pid(), " has session ", run_->session().id(),
                   "; detach it there first");
  }
  auto holder = std::make_shared<SessionHolder>(std::move(hold), /*owns=*/false);
  ABX_TRY(run_->session().recorder().events().Append(SessionAttached{holder->pid()}));
  holder_ = std::move(holder);
  changed_.Raise();
  return Facts();
}

absl::StatusOr<SessionFacts> KeptSession::Fork(const std::string& savepoint, Hold hold) {
  if (run_->session().executor().cancelled()) return absl::CancelledError("the run was cancelled");
  ABX_LET(const std::string chosen, run_->savepoints().Choose(savepoint));
  ABX_LET(RunPlan plan, run_->PlanFork());
  ABX_LET(plan.session.outline.id, NewId());
  ABX_TRY(run_->session().recorder().events().Append(
      SessionForked{{plan.session.outline.id}, {chosen}}));
  return keeper_.Launch(std::move(plan), std::move(hold), LiveRun::Origin{*run_, chosen});
}

absl::Status KeptSession::Record(const std::string& kind, const std::string& json, Source source) {
  return run_->session().recorder().AppendHosts(kind, json, source);
}

absl::Status KeptSession::AddUsage(const Usage& usage) { return run_->session().AddUsage(usage); }

absl::Status KeptSession::Cancel() {
  run_->session().executor().Cancel();
  return absl::OkStatus();
}

absl::StatusOr<std::string> KeptSession::ListTools() { return run_->tools().List(); }

absl::StatusOr<std::string> KeptSession::CallTool(const std::string& name,
                                                  const std::string& arguments) {
  return run_->tools().Call(name, arguments);
}

absl::Status KeptSession::ServeTools(UniqueFd input, UniqueFd output) {
  return run_->tools().Serve(input.get(), output.get());
}

absl::Status KeptSession::CloseTools() {
  run_->tools().Close();
  return absl::OkStatus();
}

}  // namespace agentbox
