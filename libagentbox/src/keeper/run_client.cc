#include "keeper/run_client.h"

#include "base/thread.h"
#include "keeper/client.h"
#include "net/http_server.h"
#include "run/run_impl.h"

namespace agentbox {
namespace {

// A run's desk opens just after its start is on the record.
absl::StatusOr<KeeperLink> ConnectToDesk(const RunStore& runs, const RunResult& run) {
  const RunDirectory directory = runs.Directory(run.id);
  const Deadline deadline = Deadline::After(absl::Seconds(2));
  while (run.kind != "session" && directory.IsLive()) {
    if (absl::StatusOr<UniqueFd> socket = ConnectBeneath(directory.desk()); socket.ok())
      return KeeperLink(*std::move(socket));
    if (!deadline.Pause(absl::Milliseconds(10))) break;
  }
  ABX_LET(const RunResult now, runs.Get(run.id));
  if (now.status != RunStatus::kRunning) return HasEnded(now);
  return Unready("run ", run.id, " is driven by the program that opened it; `abx show ", run.id,
                 " --follow` follows it, and `abx diff` shows its files");
}

// For a call that the run did not answer.
absl::Status WhyNoAnswer(const RunStore& runs, const std::string& id) {
  ABX_LET(const RunResult now, runs.Get(id));
  return HasEnded(now);
}

// A seat at an agent's run.
class JoinedRun : public Run::Impl {
 public:
  using Ask =
      std::function<absl::StatusOr<Joined>(KeeperLink&, const Hold&, const UniqueFd& ending)>;

  JoinedRun(RunStore runs, KeeperLink link, bool owns)
      : runs_(std::move(runs)), link_(std::move(link)), owns_(owns) {}
  ~JoinedRun() override {
    if (!thread_.joinable()) return;
    owns_ ? JoinedRun::Cancel() : leaving_.Stop();
  }

  absl::Status Join(const Ask& ask, int input_fd, RunObserver observer) {
    show_ = observer.on_output;
    observer.on_progress = [this, own = std::move(observer.on_progress)](const Progress& progress) {
      if (progress.terminal) screen_.emplace();
      if (progress.kind == Progress::Kind::kPhase) screen_.reset();
      if (own) own(progress);
    };
    observer.on_output = [this](Channel channel, std::string_view bytes) {
      if (screen_) screen_->Feed(bytes);
      if (show_) show_(channel, bytes);
    };
    Hold hold;
    ABX_LET(audience_, Audience::Create(std::move(observer), hold));
    ABX_LET(auto ends, KeeperLink::Pair());
    ABX_LET(Joined joined, ask(link_, hold, ends[1]));
    id = joined.id;
    interactive = joined.interactive;
    keys_ = std::move(joined.keys);
    end_.emplace(std::move(ends[0]));
    ABX_LET(thread_, StartThread([this, input_fd] {
              ending.set_value(Attend(*end_, keys_ ? input_fd : -1));
            }));
    return absl::OkStatus();
  }

  void Cancel() override { Call<&RunDesk::Visit::Cancel>().IgnoreError(); }
  void Resize(TerminalSize size) override { Call<&RunDesk::Visit::Resize>(size).IgnoreError(); }
  absl::Status Notify(const std::string& json) override {
    return Call<&RunDesk::Visit::Notify>(json);
  }
  absl::Status Detach() override {
    owns_ = false;
    leaving_.Stop();
    return absl::OkStatus();
  }

 private:
  template <auto kMethod>
  absl::Status Call(const auto&... arguments) {
    const std::lock_guard lock(link_mutex_);
    const absl::Status status = DeskCalls::Call<kMethod>(link_, arguments...);
    return link_.broken() ? Unready("run ", id, " has ended, or was left") : status;
  }

  // Passes on what is typed, until the run ends or is left.
  void Type(int end, int input) {
    std::array<char, 4096> buffer;
    for (std::string typed;;) {
      std::array<pollfd, 2> polls = {
          {{end, POLLIN, 0},
           typed.empty() ? pollfd{input, POLLIN, 0} : pollfd{keys_.get(), POLLOUT, 0}}};
      if (!Deadline{leaving_.token()}.Poll(polls).ok() || polls[0].revents != 0) return;
      if (!typed.empty()) {
        const ssize_t sent =
            send(keys_.get(), typed.data(), typed.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        typed.erase(0, sent < 0 && errno != EAGAIN
                           ? typed.size()
                           : static_cast<size_t>(std::max<ssize_t>(sent, 0)));
        continue;
      }
      // The end of it is a terminal that has closed, and nothing for the agent to see.
      typed = ReadSome(input, buffer, "").value_or("");
      if (typed.empty()) input = -1;
      if (const size_t key = FindDetachKey(typed); key != std::string::npos) {
        send(keys_.get(), typed.data(), key, MSG_DONTWAIT | MSG_NOSIGNAL);
        Detach().IgnoreError();
      }
    }
  }

  absl::StatusOr<RunResult> Attend(KeeperLink& end, int input) {
    Type(end.fd(), input);
    std::string_view reply;
    const bool ended = !leaving_.stopped() && end.Receive(reply) == KeeperLink::Frame::kReply;
    owns_ = false;
    shutdown(link_.fd(), SHUT_RDWR);
    audience_.reset();
    if (screen_) ABX_TRY(CallHost(show_, Channel::kStdout, screen_->Reset()));
    if (ended) return WireReader(end, reply).Take<absl::StatusOr<RunResult>>();
    return runs_.ChooseLive(id);
  }

  RunStore runs_;
  std::mutex link_mutex_;
  KeeperLink link_;
  std::optional<KeeperLink> end_;
  UniqueFd keys_;
  std::atomic<bool> owns_;
  StopSource leaving_;
  std::function<void(Channel, std::string_view)> show_;
  std::optional<Screen> screen_;  // While the agent has the terminal.
  std::unique_ptr<Audience> audience_;
  std::jthread thread_;
};

// A person's command beside a live run's own.
class ShellBeside : public Run::Impl {
 public:
  ~ShellBeside() override { ShellBeside::Cancel(); }

  absl::Status Open(const RunStore& runs, KeeperLink link, const Strings& argv, const Seat& seat,
                    RunObserver observer) {
    struct Call {
      KeeperLink link;
      Hold hold;
      UniqueFd input;
      UniqueFd control;
    };
    ABX_LET(auto ends, KeeperLink::Pair());
    control_ = std::move(ends[0]);
    const auto call =
        std::make_shared<Call>(Call{std::move(link),
                                    {},
                                    seat.input_fd < 0 ? UniqueFd() : Duplicate(seat.input_fd),
                                    std::move(ends[1])});
    const Progress opening{Progress::Kind::kAgent, "Opening a shell beside run " + id, interactive};
    ABX_TRY(CallHost(observer.on_progress, opening));
    ABX_LET(audience_, Audience::Create({.on_output = std::move(observer.on_output)}, call->hold));
    const auto run = [=, this]() -> absl::StatusOr<RunResult> {
      const absl::StatusOr<Outcome> outcome = DeskCalls::Call<&RunDesk::Visit::Shell>(
          call->link, argv, seat.terminal, call->hold, call->input, call->control);
      if (call->link.broken()) return WhyNoAnswer(runs, id);
      ABX_TRY(outcome.status());
      return RunResult{.id = id,
                       .status = outcome->ok() ? RunStatus::kUnchecked : StatusOf(*outcome),
                       .outcome = outcome->Describe(),
                       .exit_status = outcome->exit_status()};
    };
    ABX_LET(thread_, StartThread([this, run] { ending.set_value(run()); }));
    return absl::OkStatus();
  }

  void Cancel() override { shutdown(control_.get(), SHUT_WR); }
  void Resize(TerminalSize size) override {
    send(control_.get(), &size, sizeof(size), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  absl::Status Notify(const std::string& /*json*/) override {
    return Unready("a shell takes no inbound events");
  }
  absl::Status Detach() override { return Unready("a shell cannot be detached"); }

 private:
  UniqueFd control_;
  std::unique_ptr<Audience> audience_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<Run> StartKeptRun(const ProjectStore& store, const fs::path& program,
                                 const RunOptions& options, RunObserver observer) {
  ABX_TRY(store.project.CheckReady());
  ABX_LET(auto ends, KeeperLink::Pair());
  ABX_TRY(StartKeeper(program, ends[1]));
  ends[1].Reset();
  const Opening opening{
      *store.project, store.state.directory(), store.journal.identity().RevealSecret(), {}, ""};
  auto run = std::make_unique<JoinedRun>(store.runs, KeeperLink(std::move(ends[0])), /*owns=*/true);
  const auto ask = [&](KeeperLink& link, const Hold& hold,
                       const UniqueFd& ending) -> absl::StatusOr<Joined> {
    absl::StatusOr<Joined> joined =
        KeeperCalls::Call<&Keeper::Start>(link, opening, options, hold, ending);
    if (!link.broken()) return joined;
    return absl::UnavailableError(Cat(program, " ended before the run began; reinstall agentbox"));
  };
  ABX_TRY(run->Join(ask, options.input_fd, std::move(observer)));
  return RunAccess::Of(std::move(run));
}

absl::StatusOr<Run> RejoinRun(const RunStore& runs, std::string_view run, const Seat& seat,
                              RunObserver observer) {
  ABX_LET(const RunResult found, runs.ChooseLive(run));
  ABX_LET(KeeperLink desk, ConnectToDesk(runs, found));
  auto joining = std::make_unique<JoinedRun>(runs, std::move(desk), /*owns=*/false);
  const auto ask = [&](KeeperLink& link, const Hold& hold,
                       const UniqueFd& ending) -> absl::StatusOr<Joined> {
    absl::StatusOr<Joined> joined =
        DeskCalls::Call<&RunDesk::Visit::Join>(link, hold, seat.terminal, ending);
    if (link.broken()) return WhyNoAnswer(runs, found.id);
    return joined;
  };
  ABX_TRY(joining->Join(ask, seat.input_fd, std::move(observer)));
  return RunAccess::Of(std::move(joining));
}

absl::Status AllowForRun(const RunStore& runs, std::string_view run, const Strings& hosts) {
  Strings patterns;
  for (const std::string& host : hosts) {
    ABX_LET(patterns.emplace_back(), PatternToAllow(host));
  }
  ABX_LET(const RunResult found, runs.ChooseLive(run));
  if (absl::StatusOr<UniqueFd> keeper = ConnectBeneath(runs.Directory(found.id).keeper());
      keeper.ok()) {
    KeeperLink link(*std::move(keeper));
    return SessionCalls::Call<&LiveSandbox::Grant>(link, Grants{.allow = patterns});
  }
  ABX_LET(KeeperLink link, ConnectToDesk(runs, found));
  const absl::Status status = DeskCalls::Call<&RunDesk::Visit::Allow>(link, patterns);
  return link.broken() ? WhyNoAnswer(runs, found.id) : status;
}

absl::StatusOr<Run> OpenShell(const Runner& runner, std::string_view run, const Strings& argv,
                              const Seat& seat, RunObserver observer) {
  const RunStore& runs = runner.store().runs;
  ABX_LET(const RunResult found, runs.ChooseLive(run));
  if (found.status != RunStatus::kRunning) {
    const Command command{.argv = argv, .input_fd = seat.input_fd, .terminal = seat.terminal};
    return runner.Start(RunPlan::ForShell(runner.store(), Cat(run), command), std::move(observer));
  }
  ABX_LET(KeeperLink link, ConnectToDesk(runs, found));
  auto shell = std::make_unique<ShellBeside>();
  shell->id = found.id;
  shell->interactive = seat.terminal.has_value();
  ABX_TRY(shell->Open(runs, std::move(link), argv, seat, std::move(observer)));
  return RunAccess::Of(std::move(shell));
}

}  // namespace agentbox
