#include "box/lasting_sandbox.h"

#include <fcntl.h>

#include <cstdio>

#include "base/thread.h"
#include "manifest/machine_policy.h"

namespace agentbox {
namespace {

// Once it has had no work for this long, and has no process, its limits need no watching.
constexpr auto kRestAfter = std::chrono::seconds(1);

absl::Status SandboxEnded() { return absl::UnavailableError("the sandbox has ended; try again"); }

}  // namespace

absl::StatusOr<std::unique_ptr<LastingSandbox>> LastingSandbox::Start(
    BoxSpec spec, const BoxPrivileges& privileges, BoxObserver observer) {
  spec.argv = {"/bin/sh"};
  ABX_TRY(ValidateSpec(spec));
  ABX_TRY(ConfineToMachine(spec));
  ABX_LET(Flag work, Flag::Create());
  ABX_LET(auto sandbox, Sandbox::Create(spec, privileges, std::move(observer), nullptr));
  ABX_TRY(sandbox->Start());
  std::unique_ptr<LastingSandbox> lasting(
      new LastingSandbox(std::move(sandbox), std::move(work), privileges.ended));
  lasting->sandbox_->rest_ = std::bind_front(&LastingSandbox::Rest, lasting.get());
  ABX_LET(lasting->thread_,
          StartThread(std::bind_front(&LastingSandbox::Supervise, lasting.get(), privileges)));
  return lasting;
}

void LastingSandbox::Supervise(const BoxPrivileges& privileges) {
  sandbox_->Serve();
  ended_.Stop();
  const std::lock_guard lock(closing_);
  closed_ = true;
  for (const std::string& warning : sandbox_->Close())
    sandbox_->KillOnError(CallHost(privileges.warn, warning)).IgnoreError();
}

template <typename Work>
auto LastingSandbox::WhileOpen(const Work& work) -> decltype(work()) {
  const std::shared_lock lock(closing_);
  if (closed_) return SandboxEnded();
  return work();
}

void LastingSandbox::NoteWork() {
  const std::lock_guard lock(mutex_);
  worked_at_ = std::chrono::steady_clock::now();
  if (std::exchange(resting_, false)) work_.Raise();
}

int LastingSandbox::Rest() {
  const std::lock_guard lock(mutex_);
  work_.Lower();
  if (std::chrono::steady_clock::now() - worked_at_ < kRestAfter) return -1;
  spare_worker_.Reset();
  resting_ = ProcessesIn(sandbox_->proc_.get()).empty();
  return resting_ ? work_.fd() : -1;
}

absl::StatusOr<UniqueFd> LastingSandbox::Fork(protocol::Kind kind, std::vector<int> fds) {
  NoteWork();
  ABX_LET(auto ends, SocketPair());
  fds.insert(fds.begin(), ends[1].get());
  if (!protocol::Send(sandbox_->helper_->control(), {.kind = kind}, fds)) return SandboxEnded();
  return std::move(ends[0]);
}

absl::StatusOr<UniqueFd> LastingSandbox::Spawn(const BoxSpec& spec, std::array<int, 3> streams,
                                               int report) {
  ABX_LET(const UniqueFd launch, CommandFile(spec, sandbox_->implied_));
  std::vector<int> fds = {launch.get(), streams[0], streams[1], streams[2]};
  if (report >= 0) fds.push_back(report);
  return Fork(protocol::Kind::kSpawn, std::move(fds));
}

absl::Status LastingSandbox::Judge(Outcome& outcome) {
  outcome.enforcement = sandbox_->limiter_.enforcement();
  if (const std::shared_lock lock(closing_); !closed_) sandbox_->Judge(outcome);
  const std::lock_guard lock(sandbox_->mutex_);
  if (!sandbox_->limit_.empty()) {
    outcome.ending = Outcome::Ending::kOverLimit;
    outcome.limit = sandbox_->limit_;
  }
  return sandbox_->error_;
}

absl::StatusOr<UniqueFd> LastingSandbox::HireFileWorker() {
  NoteWork();
  std::unique_lock lock(mutex_);
  UniqueFd worker = std::move(spare_worker_);
  lock.unlock();
  // The box may have killed it.
  if (pollfd gone{worker.get(), POLLIN, 0}; worker && poll(&gone, 1, 0) == 0) return worker;
  return Fork(protocol::Kind::kServeFiles, {});
}

void LastingSandbox::ReleaseFileWorker(UniqueFd worker) {
  const std::lock_guard lock(mutex_);
  spare_worker_ = std::move(worker);
}

absl::StatusOr<UniqueFd> LastingSandbox::OpenWorkspace() {
  return WhileOpen([this]() -> absl::StatusOr<UniqueFd> {
    UniqueFd workspace(openat(sandbox_->root_.get(), Cat(kWorkspacePath.substr(1)).c_str(),
                              O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!workspace) return Errno("open the workspace");
    return workspace;
  });
}

// Connecting would tell too, but a server might take that for its one client.
absl::StatusOr<bool> LastingSandbox::Listens(uint16_t port) {
  return WhileOpen([this, port]() -> absl::StatusOr<bool> {
    if (port == 0 || sandbox_->gate_->Holds(port))
      return Invalid("port ", port,
                     " is not free for a server in the box; use another, such as 8000");
    // "ADDRESS:PORT ADDRESS:0000 0A", in hex.
    std::array<char, 8> local{};
    std::snprintf(local.data(), local.size(), ":%04X ", port);
    for (const char* name : {"1/net/tcp", "1/net/tcp6"}) {
      const UniqueFd table(openat(sandbox_->proc_.get(), name, O_RDONLY | O_CLOEXEC));
      const std::string text = ReadAll(table.get(), size_t{64} << 20, name).value_or("");
      for (const std::string_view line : Fields(text, '\n')) {
        if (Contains(line, local.data()) && Contains(line, ":0000 0A ")) return true;
      }
    }
    return false;
  });
}

absl::StatusOr<uint16_t> LastingSandbox::Publish(uint16_t port) {
  return WhileOpen([&] { return sandbox_->gate_->Publish(port); });
}

absl::Status LastingSandbox::Reserve(const EgressRules& rules) {
  return WhileOpen([&] { return sandbox_->gate_->Reserve(rules); });
}

absl::Status LastingSandbox::Allow(const EgressRules& rules) {
  return WhileOpen([&] {
    sandbox_->gate_->Allow(rules);
    return absl::OkStatus();
  });
}

bool LastingSandbox::IsBusy() {
  const auto busy = [this] {
    const std::shared_lock open(closing_);
    const std::lock_guard lock(mutex_);
    return !closed_ && ProcessesIn(sandbox_->proc_.get()).size() > (spare_worker_ ? 1 : 0);
  };
  // A shepherd or a worker that has given its last answer takes a moment to go.
  for (const Deadline settled = Deadline::After(absl::Seconds(1)); busy();) {
    if (!settled.Pause(absl::Milliseconds(2))) return true;
  }
  return false;
}

bool LastingSandbox::ended() {
  const std::lock_guard lock(sandbox_->mutex_);
  return ended_.stopped() || !sandbox_->limit_.empty() || !sandbox_->error_.ok();
}

std::string LastingSandbox::limit() {
  const std::lock_guard lock(sandbox_->mutex_);
  return sandbox_->limit_;
}

absl::Status LastingSandbox::Close() {
  sandbox_->Kill();
  std::call_once(joined_, [this] { thread_ = {}; });
  const std::lock_guard lock(sandbox_->mutex_);
  return sandbox_->error_;
}

}  // namespace agentbox
