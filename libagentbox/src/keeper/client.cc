#include "keeper/client.h"

#include <fcntl.h>

#include "base/thread.h"
#include "net/http_server.h"

namespace agentbox {
namespace {

constexpr size_t kMaxIdleLinks = 4;

}  // namespace

fs::path KeeperProgram() {
  fs::path program = InstalledHelper().replace_filename("abx-keeper");
  return program.is_absolute() && IsExecutableFile(program) ? program : fs::path();
}

absl::Status StartKeeper(const fs::path& program, const UniqueFd& socket) {
  ABX_LET(const UniqueFd null, OpenFile("/dev/null", O_RDWR));
  ABX_LET(Subprocess keeper,
          Subprocess::Spawn({.argv = {program},
                             .env = VariablesStartingWith({""}),
                             .fds = {null.get(), null.get(), null.get(), socket.get()}}));
  // It forks at once, so that it is no one's to reap.
  keeper.Wait();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<KeeperClient>> KeeperClient::Take(RunObserver observer,
                                                                 const Ask& ask, Hosted hosted) {
  Hold hold;
  ABX_LET(std::unique_ptr<Audience> audience, Audience::Create(std::move(observer), hold));
  ABX_LET(SessionFacts facts, ask(hold));
  ABX_LET(Identity key, Identity::FromSecret(facts.agent_key));
  Wipe(facts.agent_key);
  ABX_LET(Credential mandate, Credential::Parse(facts.mandate));
  Actor agent{std::move(key), std::move(mandate), std::move(facts.secrets)};
  std::shared_ptr<KeeperClient> client(new KeeperClient(std::move(facts), std::move(agent)));
  client->hosted_ = std::move(hosted);
  client->audience_ = std::move(audience);
  return client;
}

absl::StatusOr<std::shared_ptr<KeeperClient>> KeeperClient::Open(const Runner& runner,
                                                                 const SessionOptions& options,
                                                                 RunObserver observer,
                                                                 std::string why_bound) {
  const ProjectStore& store = runner.store();
  ABX_TRY(store.project.CheckReady());
  const fs::path program = KeeperProgram();
  if (program.empty())
    why_bound = "abx-keeper and abx-box are not installed beside this program or in its libexec";
  // It outlives the link, whose end lets a keeper go that was never called.
  Hosted hosted;
  ABX_LET(auto ends, KeeperLink::Pair());
  KeeperLink link(std::move(ends[0]));
  if (why_bound.empty()) {
    ABX_TRY(StartKeeper(program, ends[1]));
    ends[1].Reset();
  } else {
    const auto socket = std::make_shared<UniqueFd>(std::move(ends[1]));
    ABX_LET(std::jthread thread, StartThread([socket, runner] {
              Keeper::Run(std::move(*socket),
                          [&runner](const Opening& /*known*/) { return runner; });
            }));
    hosted = std::make_shared<std::jthread>(std::move(thread));
  }
  const Opening opening{*store.project, store.state.directory(),
                        store.journal.identity().RevealSecret(), options, why_bound};
  const auto ask = [&](const Hold& hold) -> absl::StatusOr<SessionFacts> {
    absl::StatusOr<SessionFacts> facts = KeeperCalls::Call<&Keeper::Open>(link, opening, hold);
    if (!link.broken()) return facts;
    return absl::UnavailableError(
        Cat(program, " ended before the session was open; reinstall agentbox"));
  };
  return Take(std::move(observer), ask, hosted);
}

absl::StatusOr<std::shared_ptr<KeeperClient>> KeeperClient::Attach(const RunStore& runs,
                                                                   std::string_view run,
                                                                   RunObserver observer) {
  ABX_LET(const RunResult found, runs.Choose(run));
  const auto ask = [&](const Hold& hold) -> absl::StatusOr<SessionFacts> {
    KeeperLink link(ConnectBeneath(runs.Directory(found.id).keeper()).value_or(UniqueFd()));
    absl::StatusOr<SessionFacts> facts = SessionCalls::Call<&KeptSession::Attach>(link, hold);
    if (!link.broken()) return facts;
    if (found.status == RunStatus::kRunning)
      return Unready("run ", found.id, " is not a live session");
    return HasEnded(found);
  };
  ABX_LET(auto client, Take(std::move(observer), ask, nullptr));
  client->attached_ = true;
  return client;
}

absl::StatusOr<std::shared_ptr<KeeperClient>> KeeperClient::Fork(const std::string& savepoint,
                                                                 RunObserver observer) {
  std::unique_lock lock(mutex_);
  Hosted hosted = hosted_;
  lock.unlock();
  return Take(
      std::move(observer),
      [&](const Hold& hold) { return Call<&KeptSession::Fork>(savepoint, hold); },
      std::move(hosted));
}

absl::Status KeeperClient::Lost() {
  const std::lock_guard lock(mutex_);
  if (!closed_.ok()) return closed_;
  // A keeper that ends in order takes its socket away.
  if (!Exists(RunDirectory(facts_.directory).keeper())) return AlreadyFinished();
  return absl::UnavailableError(Cat("the keeper of session ", facts_.id,
                                    " has died, so the record is ", "interrupted; `abx diff ",
                                    facts_.id, "` gives the work"));
}

absl::StatusOr<KeeperLink> KeeperClient::TakeLink() {
  if (getpid() != owner_)
    return Unready("the session belongs to the process that this one was forked from");
  std::unique_lock lock(mutex_);
  ABX_TRY(closed_);
  if (!idle_.empty()) {
    KeeperLink link = std::move(idle_.back());
    idle_.pop_back();
    return link;
  }
  lock.unlock();
  absl::StatusOr<UniqueFd> socket = ConnectBeneath(RunDirectory(facts_.directory).keeper());
  if (absl::IsResourceExhausted(socket.status())) return socket.status();
  if (!socket.ok()) return Lost();
  return KeeperLink(*std::move(socket));
}

absl::Status KeeperClient::GiveBack(KeeperLink link) {
  if (link.broken()) {
    // Otherwise it was the caller's own stream that failed.
    pollfd keeper{link.fd(), POLLRDHUP, 0};
    return poll(&keeper, 1, 0) > 0 ? Lost() : absl::OkStatus();
  }
  const std::lock_guard lock(mutex_);
  if (closed_.ok() && idle_.size() < kMaxIdleLinks) idle_.push_back(std::move(link));
  return absl::OkStatus();
}

void KeeperClient::Close(absl::Status why) {
  std::unique_lock lock(mutex_);
  closed_.Update(std::move(why));
  idle_.clear();
  // Each waits as it goes, and a callback may be calling us.
  const Hosted hosted = std::move(hosted_);
  const std::unique_ptr<Audience> audience = std::move(audience_);
  lock.unlock();
}

absl::Status KeeperClient::Detach(std::optional<absl::Duration> idle) {
  ABX_TRY(Call<&KeptSession::Detach>(idle));
  Close(Unready("session ", facts_.id, " was detached; attach to it again"));
  return absl::OkStatus();
}

absl::StatusOr<RunResult> KeeperClient::Finish() {
  const std::lock_guard once(finish_mutex_);
  if (finished_) return *finished_;
  absl::StatusOr<RunResult> result = Call<&KeptSession::Finish>();
  Close(AlreadyFinished());
  return finished_.emplace(std::move(result));
}

void KeeperClient::Leave() {
  if (getpid() != owner_ || (attached_ && Detach(std::nullopt).ok())) return;
  Call<&KeptSession::Cancel>().IgnoreError();
  Finish().IgnoreError();
}

}  // namespace agentbox
