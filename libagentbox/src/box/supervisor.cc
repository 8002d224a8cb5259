#include "box/supervisor.h"

#include <poll.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include <csignal>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/thread.h"
#include "box/diagnosis.h"
#include "box/disk_watch.h"
#include "box/watcher.h"
#include "box/workspace_guard.h"

namespace agentbox {
namespace {

using protocol::Kind;
using enum Outcome::Ending;

constexpr auto kCheckInterval = std::chrono::milliseconds(50);
constexpr auto kGrace = std::chrono::seconds(2);
constexpr size_t kMaxBoxWarnings = 20;
// The list has to fit in one event.
constexpr size_t kMaxListedHidden = 200;
constexpr std::string_view kFillingTheDisk =
    "the box was ended because it was filling the disk that the journal is on; free some disk "
    "space, or set AGENTBOX_STATE to a directory on a larger one";

}  // namespace

Box::Impl::Impl(const Limits& limits, std::string_view name, BoxObserver observer)
    : limits_(limits), observer_(std::move(observer)), limiter_(limits, name) {}

Box::Impl::~Impl() {
  if (helper_) helper_->Kill();
  if (monitor_.joinable()) monitor_.join();
  if (streams_) streams_->Finish();
}

absl::StatusOr<std::unique_ptr<Box::Impl>> Box::Impl::Start(const BoxSpec& spec,
                                                            const BoxPrivileges& privileges,
                                                            BoxObserver observer) {
  ABX_RETURN_IF_ERROR(ValidateSpec(spec));
  ABX_ASSIGN_OR_RETURN(const std::string random, RandomHex(8));
  std::unique_ptr<Impl> box(new Impl(spec.limits, "agentbox-" + random, std::move(observer)));
  ABX_RETURN_IF_ERROR(box->Begin(spec, privileges));
  return box;
}

absl::Status Box::Impl::Begin(const BoxSpec& spec, const BoxPrivileges& privileges) {
  ended_ = privileges.ended;
  over_ = privileges.concluded;
  warn_ = privileges.warn;
  on_lookup_ = privileges.on_lookup;
  has_terminal_ = spec.terminal.has_value();
  ABX_ASSIGN_OR_RETURN(EgressRules rules, EgressRules::Compile(spec.egress));
  // A box that may reach no name has no use for the host's proxy, sound or not.
  ABX_ASSIGN_OR_RETURN(Network network,
                       Network::Real(!spec.egress.allow.empty() || observer_.approve));
  GateSockets sockets;
  for (const uint16_t port : spec.egress.publish) {
    ABX_ASSIGN_OR_RETURN(UniqueFd listener, Listen(Endpoint::Loopback(port)));
    sockets.published.push_back(std::move(listener));
  }
  ABX_ASSIGN_OR_RETURN(Layout layout, PlanLayout(spec, privileges));
  root_ = spec.root;
  ABX_ASSIGN_OR_RETURN(streams_, Streams::Create(spec.input));
  ABX_ASSIGN_OR_RETURN(HelperProcess helper,
                       HelperProcess::Launch({.spec = spec,
                                              .layout = layout,
                                              .ports = rules.Ports(),
                                              .cgroups = limiter_.cgroups(),
                                              .streams = streams_->box_ends(),
                                              .watch = !!observer_.on_activity,
                                              .trace = !!on_lookup_}));
  helper_ = std::make_unique<HelperProcess>(std::move(helper));

  // This work overlaps with bwrap's. The command waits for kGo.
  ABX_ASSIGN_OR_RETURN(const std::vector<UniqueFd> entrances, limiter_.Apply());
  layout.setup.enforcement = limiter_.enforcement();
  if (layout.guard) {
    ABX_ASSIGN_OR_RETURN(guard_,
                         WorkspaceGuard::Create(*layout.guard, std::bind_front(&Impl::Warn, this)));
    for (fs::path& path : guard_->Hidden()) {
      if (layout.setup.hidden.size() < kMaxListedHidden)
        layout.setup.hidden.push_back(std::move(path));
    }
  }
  ABX_RETURN_IF_ERROR(CallHost(observer_.on_setup, layout.setup));
  ABX_ASSIGN_OR_RETURN(sockets.listeners, helper_->Expect(Kind::kListeners, 2));
  sockets.dns = std::move(sockets.listeners.front());
  sockets.listeners.erase(sockets.listeners.begin());
  ABX_RETURN_IF_ERROR(StartGate(std::move(rules), std::move(network), std::move(sockets)));

  ABX_ASSIGN_OR_RETURN(std::vector<UniqueFd> handed,
                       helper_->Expect(Kind::kReady, spec.terminal ? 4 : 3));
  proc_ = std::move(handed[0]);
  tmp_ = std::move(handed[1]);
  ABX_RETURN_IF_ERROR(streams_->Connect(spec.terminal ? std::move(handed[3]) : UniqueFd()));
  if (guard_) {
    ABX_RETURN_IF_ERROR(guard_->Engage(handed[2].get(), [this](absl::Status status) {
      StopOnError(std::move(status)).IgnoreError();
    }));
  }
  ABX_RETURN_IF_ERROR(StartDiskWatch(layout, privileges));
  std::vector<int> cgroups;
  for (const UniqueFd& entrance : entrances) cgroups.push_back(entrance.get());
  started_ = Clock::now();
  helper_->Send(Kind::kGo, limiter_.cpus_to_keep(), cgroups);

  ABX_ASSIGN_OR_RETURN(
      pump_, StartThread([this] {
        StopOnError(streams_->Pump(std::bind_front(&Impl::TakeOutput, this))).IgnoreError();
      }));
  ABX_ASSIGN_OR_RETURN(monitor_, StartThread([this] { Monitor(); }));
  return absl::OkStatus();
}

absl::Status Box::Impl::StartGate(EgressRules rules, Network network, GateSockets sockets) {
  sockets.box_socket = [this] {
    const std::lock_guard lock(socket_mutex_);
    return helper_->MakeSocketInside();
  };
  GateObserver observer;
  observer.on_decision = [this](const EgressDecision& decision) {
    return StopOnError(CallHost(observer_.on_decision, decision));
  };
  observer.on_traffic = [this](const EgressTraffic& traffic) {
    StopOnError(CallHost(observer_.on_traffic, traffic)).IgnoreError();
  };
  observer.on_usage = std::bind_front(&Impl::TakeUsage, this);
  if (observer_.approve) {
    observer.approve = [this](std::string_view host, uint16_t port) {
      bool approved = false;
      const std::function<void()> ask = [&] { approved = observer_.approve(host, port); };
      return StopOnError(CallHost(ask)).ok() && approved;
    };
  }
  ABX_ASSIGN_OR_RETURN(gate_, Gate::Start(std::move(rules), std::move(sockets), std::move(network),
                                          std::move(observer)));
  return absl::OkStatus();
}

absl::Status Box::Impl::StartDiskWatch(const Layout& layout, const BoxPrivileges& privileges) {
  ABX_ASSIGN_OR_RETURN(disk_, DiskWatch::Create({.roots = layout.writable,
                                                 .states = privileges.private_paths,
                                                 .leaves_patch = privileges.own_workspace},
                                                limits_.disk));
  return disk_->Start(proc_.get(), [this](DiskWatch::Verdict verdict) {
    Stop(kOverLimit, "disk", /*gently=*/false);
    if (verdict == DiskWatch::Verdict::kFilling) Warn(Cat(kFillingTheDisk));
  });
}

bool Box::Impl::MayAllocate(dev_t device, uint64_t bytes) {
  if (disk_->HasRoomFor(device, bytes)) return true;
  Stop(kOverLimit, "disk", /*gently=*/false);
  if (bytes <= limits_.disk) Warn(Cat(kFillingTheDisk));
  return false;
}

void Box::Impl::Warn(const std::string& warning) {
  const std::lock_guard lock(mutex_);
  if (warnings_.size() > kMaxBoxWarnings || Has(warnings_, warning)) return;
  warnings_.push_back(warnings_.size() < kMaxBoxWarnings
                          ? warning
                          : "more was set aside; look for names that hold .from-box");
}

absl::Status Box::Impl::DeliverWarnings() {
  std::unique_lock lock(mutex_);
  const std::vector<std::string> warnings = std::move(warnings_);
  lock.unlock();
  const Channel channel = has_terminal_ ? Channel::kStdout : Channel::kStderr;
  for (const std::string& warning : warnings) {
    const std::string line = Cat("agentbox: ", warning, '\n');
    ABX_RETURN_IF_ERROR(warn_ ? CallHost(warn_, warning)
                              : CallHost(observer_.on_output, channel, std::string_view(line)));
  }
  return absl::OkStatus();
}

absl::Status Box::Impl::TakeOutput(Channel channel, std::string_view bytes) {
  const std::string_view within = bytes.substr(0, limits_.output - output_bytes_);
  output_bytes_ += within.size();
  if (within.size() < bytes.size()) Stop(kOverLimit, "output", /*gently=*/false);
  return within.empty() ? absl::OkStatus() : CallHost(observer_.on_output, channel, within);
}

void Box::Impl::TakeUsage(const ModelCall& call) {
  const Usage& usage = call.usage;
  const uint64_t spent = tokens_ += usage.input.value_or(0) + usage.output.value_or(0);
  if (limits_.tokens && (spent >= *limits_.tokens || !(usage.input || usage.output)))
    Stop(kOverLimit, "tokens", /*gently=*/false);
  StopOnError(CallHost(observer_.on_usage, call)).IgnoreError();
}

void Box::Impl::Monitor() {
  Clock::time_point next_check = started_ + kCheckInterval;
  while (true) {
    std::array<pollfd, 2> polls = {{{helper_->control(), POLLIN, 0}, {watcher_.get(), POLLIN, 0}}};
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_check - Clock::now());
    poll(polls.data(), polls.size(), static_cast<int>(std::max<int64_t>(wait.count(), 0)));
    if ((polls[1].revents & POLLIN) != 0) {
      StopOnError(ServeWatchedCall(watcher_.get(), root_, observer_.on_activity,
                                   std::bind_front(&Impl::MayAllocate, this), on_lookup_))
          .IgnoreError();
    } else if (polls[1].revents != 0) {
      watcher_.Reset();
    }
    if (polls[0].revents != 0 && !TakeMessage()) break;
    if (Clock::now() >= next_check) {
      CheckLimits();
      next_check = Clock::now() + kCheckInterval;
    }
  }
  Conclude();
}

// Returns whether the command may still be running.
bool Box::Impl::TakeMessage() {
  std::optional<HelperProcess::Received> received = helper_->Receive();
  if (!received) return false;
  const protocol::Message& message = received->message;
  if (message.kind == Kind::kWatcher && !received->fds.empty())
    watcher_ = std::move(received->fds[0]);
  if (message.kind == Kind::kFailed)
    StopOnError(DiagnoseStep(message.text.data(), message.value)).IgnoreError();
  if (message.kind != Kind::kEnded) return true;
  wait_status_ = message.value;
  return false;
}

void Box::Impl::CheckLimits() {
  if (const std::string_view limit = limiter_.Exceeded(proc_.get()); !limit.empty()) {
    Stop(kOverLimit, limit, /*gently=*/false);
  }
  if (absl::FromChrono(Clock::now() - started_) >= limits_.timeout)
    Stop(kTimedOut, "timeout", /*gently=*/true);
  const std::lock_guard lock(mutex_);
  if (Clock::now() >= kill_at_) helper_->Kill();
}

void Box::Impl::Stop(Outcome::Ending ending, std::string_view limit, bool gently) {
  const std::lock_guard lock(mutex_);
  if (!gently) helper_->Kill();
  if (stopped_) return;
  stopped_ = ending;
  limit_ = limit;
  if (!gently) return;
  helper_->Send(Kind::kTerminate);
  kill_at_ = Clock::now() + kGrace;
}

absl::Status Box::Impl::StopOnError(absl::Status status) {
  if (status.ok()) return status;
  const std::lock_guard lock(mutex_);
  error_.Update(status);
  helper_->Kill();
  return status;
}

void Box::Impl::Cancel() {
  std::unique_lock lock(mutex_);
  const bool again = stopped_.has_value();
  lock.unlock();
  Stop(kCancelled, "", /*gently=*/!again);
}

void Box::Impl::Conclude() {
  Outcome outcome{.enforcement = limiter_.enforcement(),
                  .elapsed = absl::FromChrono(Clock::now() - started_)};
  const int status = wait_status_.value_or(SIGKILL);
  outcome.ending = WIFEXITED(status) ? kExited : kSignaled;
  outcome.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  // The kernel may have ended the command since the last check.
  if (const std::string_view limit = outcome.ok() ? "" : limiter_.Exceeded(proc_.get());
      !limit.empty()) {
    Stop(kOverLimit, limit, /*gently=*/false);
  }
  if (struct statvfs space{}; fstatvfs(tmp_.get(), &space) == 0 && space.f_bavail == 0)
    outcome.limit = "tmp";
  ended_.Stop();
  helper_->Reap();
  if (disk_->Finish() != DiskWatch::Verdict::kWithin) Stop(kOverLimit, "disk", /*gently=*/false);
  if (guard_) StopOnError(guard_->Finish()).IgnoreError();
  proc_.Reset();
  tmp_.Reset();
  watcher_.Reset();
  streams_->Finish();
  pump_.join();
  gate_.reset();
  guard_.reset();
  StopOnError(DeliverWarnings()).IgnoreError();

  const std::lock_guard lock(mutex_);
  if (stopped_) {
    outcome.ending = *stopped_;
    outcome.limit = limit_;
  }
  result_ = error_.ok() ? absl::StatusOr<Outcome>(outcome) : error_;
  concluded_.notify_all();
  over_.Stop();
}

absl::StatusOr<Outcome> Box::Impl::Wait() {
  std::unique_lock lock(mutex_);
  while (!result_) concluded_.wait(lock);
  return *result_;
}

bool Box::Impl::WaitFor(absl::Duration patience) {
  std::unique_lock lock(mutex_);
  return concluded_.wait_for(lock,
                             absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365))),
                             [this] { return result_.has_value(); });
}

}  // namespace agentbox
