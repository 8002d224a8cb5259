#include <fcntl.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "mcp/protocol.h"
#include "net/http_server.h"
#include "tools/learning.h"

namespace agentbox {
namespace {

class SessionHost : public ToolHost {
 public:
  explicit SessionHost(Tools::Setting setting)
      : tools_(std::make_shared<Tools>(std::move(setting))) {}
  SessionHost(const SessionHost&) = delete;
  SessionHost& operator=(const SessionHost&) = delete;
  ~SessionHost() override { SessionHost::Close(); }

  absl::StatusOr<fs::path> OpenDoor() {
    const std::lock_guard lock(mutex_);
    if (!door_.empty()) return door_;
    ABX_LET(const fs::path desk, tools_->asker().Desk());
    const fs::path door = desk / "door";
    ABX_TRY(MakePrivateDirectories(door));
    ABX_LET(listener_, ListenBeneath(door / "mcp.sock"));
    ABX_LET(porter_, StartThread([this] { Admit(); }));
    return door_ = door;
  }

  Toolbox tools() override { return ToolboxOf(tools_); }

  void Close() override {
    const std::lock_guard lock(mutex_);
    tools_->Close();
    porter_ = {};
  }

  bool Approve(std::string_view host, uint16_t port, const StopToken& stop) {
    const CardRequest request{
        {.kind = "confirm",
         .level = "warning",
         .title = Cat("Let it reach ", host, port == 0 ? "" : Cat(':', port), '?'),
         .body = "The box can send that host anything that it can read, until the run ends."}};
    const auto settled = tools_->asker().Ask(request, absl::InfiniteDuration(), stop);
    if (tools_->closing().stopped()) tools_->asker().RemoveDesk();
    return settled.ok() && settled->value.is_true();
  }

  absl::Status Review(const RunResult& run) override { return DistilLessons(*tools_, run); }

 private:
  void Admit() {
    for (const Deadline open{tools_->closing()}; open.Await(listener_.get(), POLLIN).ok();) {
      const auto link =
          std::make_shared<UniqueFd>(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      // One too many is hung up on.
      const auto serve = [this, link] {
        ServeMcp(*tools_, link->get(), link->get()).IgnoreError();
        link->Reset();
      };
      // Nothing tells when a descriptor or a worker is free again.
      if (!*link || !tools_->Spawn(serve).ok()) open.Pause(absl::Milliseconds(10));
    }
    listener_.Reset();
  }

  std::shared_ptr<Tools> tools_;
  std::mutex mutex_;
  fs::path door_;
  UniqueFd listener_;
  std::jthread porter_;
};

}  // namespace

std::unique_ptr<ToolHost> HostTools(Tools::Setting setting) {
  RecordedSession& session = *setting.session;
  const Manifest& manifest = setting.project->manifest;
  const std::string& agent = session.plan().outline.agent;
  setting.options.name = Cat(agent, agent.empty() ? "" : " in ", "run ", session.id());
  if (const std::optional<Actor>& actor = session.agent())
    setting.party = {actor->identity.did(), actor->mandate, actor->identity, actor->secrets};
  auto host = std::make_unique<SessionHost>(std::move(setting));
  if (session.agent() && manifest.tools.any())
    session.OfferSocket(std::bind_front(&SessionHost::OpenDoor, host.get()));
  if (manifest.cards.ask_about_hosts)
    session.executor().AskAboutHosts(std::bind_front(&SessionHost::Approve, host.get()));
  return host;
}

}  // namespace agentbox
