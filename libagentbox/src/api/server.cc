#include "agentbox/server.h"

#include <unistd.h>

#include "api/authenticator.h"
#include "base/thread.h"
#include "mesh/service.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

Strings LocalOrigins(const Endpoint& address) {
  Strings origins = {"http://" + address.ToString()};
  if (address.reach() == Endpoint::Reach::kLoopback)
    origins.push_back(Cat("http://localhost:", address.port()));
  return origins;
}

absl::StatusOr<std::pair<Door, UniqueFd>> OpenApiDoor(const ApiSettings& api) {
  ABX_LET(const Endpoint address, ListeningAddress(api.listen));
  Door door{.kind = Door::Kind::kApi, .origins = LocalOrigins(address)};
  if (!api.public_url.empty()) {
    const std::string url = Lower(Trim(api.public_url));
    door.origins = {url.substr(0, url.find_last_not_of('/') + 1)};
  } else if (address.v4() == 0 || address.ToString().starts_with("[::]")) {
    return Unready(
        "api.listen takes every address, so set api.public_url to the one that clients use");
  }
  ABX_LET(UniqueFd listener, Listen(address));
  return std::pair(std::move(door), std::move(listener));
}

std::string Either(const std::string& setting, const std::string& variable) {
  return Cat(Trim(setting.empty() ? GetEnv(variable) : setting));
}

Poster::Request PackFlashes(Json::Array items) {
  if (items.size() == 1) return {"/api/memory-flash", items[0].Canonical()};
  return {"/api/memory-flash/batch", Json::Object({{"events", std::move(items)}}).Canonical()};
}

}  // namespace

class Server::Impl {
 public:
  Impl(const Runtime& runtime, fs::path log) : app_(runtime, std::move(log)) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    stop_.Stop();
    threads_.clear();
    mesh_.reset();
    if (!socket_.empty()) unlink(socket_.c_str());
    http_.reset();
    app_.log.Write("stopped");
  }

  absl::Status Serve(Authenticator authenticator, std::vector<Door> doors,
                     std::vector<UniqueFd> listeners) {
    doors_ = std::move(doors);
    app_.writable = doors_[0].writable;
    const auto route = std::bind_front(RouteRequest, std::ref(app_),
                                       std::ref(authenticator_.emplace(std::move(authenticator))),
                                       std::cref(doors_));
    const auto rejected = [this](const std::string& peer, std::string_view why) {
      app_.log.Write("rejected", Json::Object({{"peer", peer}, {"why", why}}));
    };
    // If the slot is off, its routes say so.
    app_.hub.CatchUp().IgnoreError();
    ABX_LET(http_, HttpServer::Start(std::move(listeners), route, rejected));
    app_.log.Write("started");
    app_.server = http_.get();
    return Spawn([this] { app_.hub.Follow(stop_.token()); });
  }

  absl::Status StartDaemon(const DaemonOptions& options, UniqueFd lock) {
    lock_ = std::move(lock);
    const ApiSettings& api = app_.runtime.project().manifest.api;
    ABX_LET(Authenticator authenticator, Authenticator::Create(app_.runtime, /*daemon=*/true));
    if (const std::string beacon = Either(api.beacon_url, "VISIONCLAW_API_URL"); !beacon.empty()) {
      ABX_LET(Url url, Url::Parse(beacon));
      app_.beacon = std::make_unique<Poster>(std::move(url), PackFlashes);
    }
    std::vector<Door> doors(1);
    std::vector<UniqueFd> listeners(1);
    if (!api.listen.empty()) {
      ABX_LET(std::tie(doors.emplace_back(), listeners.emplace_back()), OpenApiDoor(api));
    }
    address = ResolveExisting(
        options.socket.empty() ? app_.runtime.state().directory() / "abxd.sock" : options.socket);
    ABX_LET(listeners[0], ListenOnPath(address));
    socket_ = address;
    ABX_TRY(Serve(std::move(authenticator), std::move(doors), std::move(listeners)));
    if (const Mesh mesh = app_.runtime.mesh(); Mesh::Impl::Of(mesh).on()) {
      ABX_LET(mesh_, MeshService::Start(mesh, std::bind_front(&Log::Write, &app_.log)));
    }
    const std::string host = Either(api.host_url, "AGENTBOX_HOST_WS_URL");
    if (host.empty()) return absl::OkStatus();
    ABX_LET(const Url url, Url::Parse(host));
    if (url.scheme != "ws" && url.scheme != "wss")
      return Invalid("the host's URL must start with wss:// or ws://");
    return Spawn([this, host] { LinkToHost(app_, host, stop_.token()); });
  }

  std::string address;

 private:
  absl::Status Spawn(std::function<void()> body) {
    ABX_LET(threads_.emplace_back(), StartThread(std::move(body)));
    return absl::OkStatus();
  }

  UniqueFd lock_;
  App app_;
  StopSource stop_;
  std::string socket_;
  std::optional<Authenticator> authenticator_;
  std::vector<Door> doors_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<MeshService> mesh_;
  std::vector<std::jthread> threads_;
};

absl::StatusOr<Server> Server::StartDaemon(const Runtime& runtime, const DaemonOptions& options) {
  ABX_TRY(runtime.state().Create());
  ABX_TRY(RuntimeAccess::BackendsOf(runtime)->project().CheckReady());
  const fs::path& state = runtime.state().directory();
  ABX_LET(UniqueFd lock, TryLockFile(state / "abxd.lock"));
  if (!lock)
    return absl::AlreadyExistsError(
        Cat("a daemon is running on ", state, " already; stop that one first"));

  auto impl = std::make_unique<Impl>(runtime, state / "abxd.log");
  ABX_TRY(impl->StartDaemon(options, std::move(lock)));
  return Server(std::move(impl));
}

absl::StatusOr<Server> Server::StartConsole(const Runtime& runtime, const ConsoleOptions& options) {
  using enum ConsoleOptions::Mode;

  ABX_LET(Authenticator authenticator, Authenticator::Create(runtime, /*daemon=*/false));
  const Endpoint wanted = Endpoint::Loopback(options.port);
  std::vector<UniqueFd> listeners(1);
  ABX_LET(listeners[0], Listen(wanted));
  const Door door{Door::Kind::kConsole,
                  LocalOrigins(LocalEndpoint(listeners[0].get()).value_or(wanted)),
                  options.mode == kWrite, options.mode == kSetup};
  auto impl = std::make_unique<Impl>(runtime, "");
  impl->address =
      Cat(door.origins[0], door.setup ? "/setup" : "/", "?ticket=", authenticator.ticket());
  ABX_TRY(impl->Serve(std::move(authenticator), {door}, std::move(listeners)));
  return Server(std::move(impl));
}

Server::Server(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Server::Server(Server&& other) noexcept = default;
Server& Server::operator=(Server&& other) noexcept = default;
Server::~Server() = default;

const std::string& Server::address() const { return impl_->address; }

}  // namespace agentbox
