#include "run/run_desk.h"

#include <unistd.h>

#include "base/thread.h"
#include "net/http_server.h"
#include "record/live_events.h"

namespace agentbox {
namespace {

// Long enough for a program to notice each of two sizes.
constexpr absl::Duration kRedrawPause = absl::Milliseconds(100);

}  // namespace

absl::StatusOr<BoxRequest> PersonsRequest(const RecordedSession& session, Command command) {
  if (command.argv.empty()) command.argv = {ShellOf(session.NewBox())};
  command.capture = 0;
  ABX_LET(BoxRequest request, session.RequestFor(command));
  request.role = Role::kPerson;
  return request;
}

absl::StatusOr<std::shared_ptr<RunDesk>> RunDesk::Create(bool holds_terminal) {
  std::array<UniqueFd, 2> keys;
  if (holds_terminal) {
    ABX_LET(keys, KeeperLink::Pair());
  }
  return std::shared_ptr<RunDesk>(new RunDesk(std::move(keys)));
}

RunDesk::~RunDesk() { listening_.Stop(); }

RecordedSession& RunDesk::session() {
  const std::lock_guard lock(mutex_);
  return *session_;
}

Joined RunDesk::Describe() {
  const std::lock_guard lock(mutex_);
  return {session_->id(), interactive_, keys_[1] ? Duplicate(keys_[1].get()) : UniqueFd()};
}

void RunDesk::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  session_->executor().Cancel();
}

void RunDesk::StopListening() {
  if (!listener_.joinable()) return;
  std::exchange(listening_, {}).Stop();
  listener_ = {};
  unlink(session().directory().desk().c_str());
}

absl::Status RunDesk::Open(RecordedSession& session, bool has_agent, bool interactive) {
  StopListening();
  {
    const std::lock_guard lock(mutex_);
    session_ = &session;
    has_agent_ = has_agent;
    interactive_ = interactive;
    if (cancelled_) session.executor().Cancel();
  }
  gallery_.NoteDrawingIn(session.directory().drawn());
  ABX_LET(UniqueFd socket, ListenBeneath(session.directory().desk()));
  ABX_LET(listener_, StartThread([this, listener = std::make_shared<UniqueFd>(std::move(socket)),
                                  until = listening_.token()] { Listen(*listener, until); }));
  return absl::OkStatus();
}

void RunDesk::Listen(const UniqueFd& listener, const StopToken& until) {
  while (Deadline{until}.Await(listener.get(), POLLIN).ok()) {
    if (UniqueFd socket = KeeperLink::AcceptOwn(listener.get()))
      Serve(KeeperLink(std::move(socket)), nullptr);
  }
}

void RunDesk::Serve(KeeperLink link, std::shared_ptr<Viewer> viewer) {
  const std::lock_guard lock(mutex_);
  if (ended_) return;
  visits_.remove_if([](const Visit& visit) { return visit.done_.load(); });
  Visit& visit = visits_.emplace_back(*this, std::move(link));
  visit.viewer_ = std::move(viewer);
  absl::StatusOr<std::jthread> thread = StartThread([&visit] { visit.Serve(); });
  if (thread.ok()) {
    visit.thread_ = *std::move(thread);
  } else {
    visits_.pop_back();
  }
}

void RunDesk::End(const absl::StatusOr<RunResult>& result) {
  StopListening();
  gallery_.End(result);
  std::unique_lock lock(mutex_);
  ended_ = true;
  const std::list<Visit> visits = std::move(visits_);
  lock.unlock();
  // The replies that are under way still go out.
  for (const Visit& visit : visits) shutdown(visit.link_.fd(), SHUT_RD);
}

void RunDesk::Visit::Serve() {
  while (DeskCalls::ServeOne(link_, std::tie(*this), {})) continue;
  // Once the run is sealed, this is refused.
  if (viewer_ && desk_.gallery_.Remove(viewer_))
    desk_.session().recorder().events().Append(SessionDetached{}).IgnoreError();
  done_ = true;
}

absl::StatusOr<Joined> RunDesk::Visit::Join(Hold hold, std::optional<TerminalSize> size,
                                            UniqueFd ending) {
  Joined joined = desk_.Describe();
  if (const std::lock_guard lock(desk_.mutex_);
      !desk_.has_agent_ || (joined.interactive && !joined.keys)) {
    return Unready("run ", joined.id, " belongs to the program that started it; `abx shell ",
                   joined.id, "` opens a shell beside it, and `abx show --follow` follows it");
  }
  if (joined.interactive && !size)
    return Unready("the agent of run ", joined.id,
                   " has a terminal, so attach from one; `abx show --follow` needs none");
  viewer_ = std::make_shared<Viewer>(std::move(hold), std::move(ending));
  RecordedSession& session = desk_.session();
  session.recorder().events().Append(SessionAttached{viewer_->holder()->pid()}).IgnoreError();
  desk_.gallery_.Admit(viewer_);
  if (joined.interactive && size) {
    // Only a change of size makes a program draw all of its screen again.
    session.executor().Resize({size->rows, static_cast<uint16_t>(size->columns - 1)});
    Deadline().Pause(kRedrawPause);
    session.executor().Resize(*size);
  }
  return joined;
}

absl::Status RunDesk::Visit::Cancel() {
  desk_.Cancel();
  return absl::OkStatus();
}

absl::Status RunDesk::Visit::Resize(TerminalSize size) {
  desk_.session().executor().Resize(size);
  return absl::OkStatus();
}

absl::Status RunDesk::Visit::Notify(const std::string& json) {
  return desk_.session().Notify(json);
}

absl::Status RunDesk::Visit::Allow(const Strings& hosts) { return desk_.session().Allow(hosts); }

absl::StatusOr<Outcome> RunDesk::Visit::Shell(const Strings& argv, std::optional<TerminalSize> size,
                                              Hold hold, UniqueFd input, UniqueFd control) {
  RecordedSession& session = desk_.session();
  if (session.plan().copy && !Exists(session.directory().outset()))
    return Unready("run ", session.id(), " is setting up or checking; try again in a moment");
  ABX_LET(BoxRequest request,
          PersonsRequest(session, {.argv = argv, .input_fd = input.get(), .terminal = size}));
  // The agent's box has those.
  request.spec.egress.publish.clear();
  const auto holder = std::make_shared<SessionHolder>(std::move(hold), /*owns=*/false);
  request.on_output = SessionHolder::Observer({}, [holder] { return holder; }).on_output;
  std::mutex box_mutex;
  const Box* box = nullptr;
  request.on_box = [&](const Box* running) {
    const std::lock_guard lock(box_mutex);
    box = running;
  };
  const StopSource left;
  request.stop = left.token();
  ABX_LET(const std::jthread steering, StartThread([&] {
            for (TerminalSize next; Retry([&] {
                                      return recv(control.get(), &next, sizeof(next), MSG_WAITALL);
                                    }) == sizeof(next);) {
              if (const std::lock_guard lock(box_mutex); box != nullptr) box->Resize(next);
            }
            left.Stop();
          }));
  const absl::StatusOr<CommandResult> done = session.Run(std::move(request));
  shutdown(control.get(), SHUT_RDWR);
  if (done.status() == AlreadyFinished())
    return Unready("the agent of run ", session.id(), " has ended; try again once the run has");
  ABX_TRY(done.status());
  return done->outcome;
}

}  // namespace agentbox
