#include "mcp/attend.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/thread.h"
#include "mcp/learning.h"
#include "mcp/protocol.h"
#include "net/http_server.h"

namespace agentbox {
namespace {

class SessionAttendant : public Attendant {
 public:
  explicit SessionAttendant(Tools::Setting setting)
      : tools_(std::make_shared<Tools>(std::move(setting))) {}
  SessionAttendant(const SessionAttendant&) = delete;
  SessionAttendant& operator=(const SessionAttendant&) = delete;
  ~SessionAttendant() override { SessionAttendant::Close(); }

  absl::StatusOr<fs::path> OpenDoor() override {
    const std::lock_guard lock(mutex_);
    if (!door_.empty()) return door_;
    ABX_ASSIGN_OR_RETURN(const fs::path desk, tools_->asker().Desk());
    const fs::path door = desk / "door";
    ABX_RETURN_IF_ERROR(MakePrivateDirectories(door));
    // By way of a descriptor, since the state directory's path may be too long for a socket.
    ABX_ASSIGN_OR_RETURN(const UniqueFd directory, OpenFile(door, O_PATH));
    ABX_ASSIGN_OR_RETURN(listener_,
                         ListenOnPath(Cat("/proc/thread-self/fd/", directory.get(), "/mcp.sock")));
    ABX_ASSIGN_OR_RETURN(porter_, StartThread([this] { Admit(); }));
    return door_ = door;
  }

  Toolbox tools() override { return Tools::Handle(tools_); }

  void Close() override {
    const std::lock_guard lock(mutex_);
    if (listener_) shutdown(listener_.get(), SHUT_RDWR);
    porter_ = {};
    tools_->Close();
  }

  bool Approve(std::string_view host, uint16_t port, const Cancelled& cancelled) override {
    const Json request = Json::Object(
        {{"kind", "confirm"},
         {"level", "warning"},
         {"title", Cat("Let it reach ", host, port == 0 ? "" : Cat(':', port), '?')},
         {"body", "The box can send that host anything that it can read, until the run ends."}});
    const auto settled = tools_->asker().Ask(request, absl::InfiniteDuration(), cancelled);
    if (tools_->closed()) tools_->asker().RemoveDesk();
    return settled.ok() && settled->value.is_true();
  }

  absl::Status Review(const RunResult& run) override { return DistilLessons(*tools_, run); }

 private:
  void Admit() {
    for (pollfd ready{listener_.get(), POLLIN, 0};
         poll(&ready, 1, -1) > 0 && (ready.revents & POLLHUP) == 0;) {
      const auto link =
          std::make_shared<UniqueFd>(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      // One too many is hung up on.
      const auto serve = [this, link] {
        ServeMcp(*tools_, link->get(), link->get()).IgnoreError();
        link->Reset();
      };
      if (!*link || !tools_->Spawn(serve).ok()) poll(nullptr, 0, 10);
    }
  }

  std::shared_ptr<Tools> tools_;
  std::mutex mutex_;
  fs::path door_;
  UniqueFd listener_;
  std::jthread porter_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Attendant>> Attend(const RunServices::Context& context,
                                                  Session::Impl& session,
                                                  std::function<Slots(Party)> slots_for) {
  const std::string& agent = session.plan().options.agent;
  Party party;
  if (const std::optional<Actor>& actor = session.agent())
    party = {actor->identity.did(), actor->mandate, actor->identity, actor->secrets};
  return std::make_unique<SessionAttendant>(Tools::Setting{
      .context = context,
      .slots_for = std::move(slots_for),
      .options = {.name = Cat(agent, agent.empty() ? "" : " in ", "run ", session.id())},
      .party = std::move(party),
      .redactor = session.recorder().redactor(),
      .session = &session});
}

}  // namespace agentbox
