#include "net/http_server.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/thread.h"
#include "net/socket.h"

namespace agentbox {
namespace {

using namespace std::chrono_literals;
using Clock = ServerConnection::Clock;

// Durable writes that wait at once share a commit, so there are far more of these than cores.
constexpr size_t kMaxWorkers = 64;
constexpr auto kTick = 100ms;

size_t ConnectionLimit() {
  rlimit files{.rlim_cur = 1024, .rlim_max = 1024};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(4096, files.rlim_cur / 2);
}

bool Watch(int epoll, int fd, uint32_t events, uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

// PermissionDenied, with the name as its message, for another user.
absl::StatusOr<std::string> PeerOf(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0)
    return Errno("accept");
  if (const auto peer = Endpoint::FromSocketAddress({reinterpret_cast<char*>(&address), size})) {
    const std::string text = peer->ToString();
    return text.substr(0, text.rfind(':'));
  }
  ucred who{};
  size = sizeof(who);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &who, &size) != 0) return Errno("accept");
  if (who.uid != geteuid()) return Refused("uid ", who.uid);
  return Cat("uid ", who.uid);
}

}  // namespace

absl::StatusOr<UniqueFd> ListenBeneath(const fs::path& path) {
  ABX_LET(const UniqueFd directory, OpenFile(path.parent_path(), O_PATH));
  return ListenOnPath(Cat("/proc/thread-self/fd/", directory.get(), '/', path.filename()));
}

absl::StatusOr<UniqueFd> ConnectBeneath(const fs::path& path, int flags) {
  ABX_LET(const UniqueFd file, OpenFile(path, O_PATH));
  sockaddr_un address{.sun_family = AF_UNIX};
  Cat("/proc/thread-self/fd/", file.get()).copy(address.sun_path, sizeof(address.sun_path) - 1);
  UniqueFd link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  const auto reach = [&] {
    return connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address));
  };
  if (!link || Retry(reach) != 0) return Errno("reach ", path);
  return link;
}

absl::StatusOr<UniqueFd> ListenOnPath(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path))
    return TooLarge(path,
                    " is longer than a socket's limit of 107 bytes; give another with --socket");
  path.copy(address.sun_path, path.size());
  const auto* named = reinterpret_cast<const sockaddr*>(&address);
  const auto make = [] {
    return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  };
  if (struct stat status{}; lstat(path.c_str(), &status) == 0) {
    const UniqueFd probe = make();
    if (!S_ISSOCK(status.st_mode) || probe.get() < 0 ||
        connect(probe.get(), named, sizeof(address)) == 0 || errno != ECONNREFUSED)
      return absl::AlreadyExistsError(path + " is in use; give another socket");
    unlink(path.c_str());
  }
  UniqueFd listener = make();
  // Linux gives the file the socket's mode.
  if (!listener || fchmod(listener.get(), 0600) != 0 ||
      bind(listener.get(), named, sizeof(address)) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    return Errno("listen on ", path);
  return listener;
}

HttpServer::HttpServer(std::vector<UniqueFd> listeners, Flag wake, UniqueFd epoll)
    : listeners_(std::move(listeners)),
      wake_(std::move(wake)),
      epoll_(std::move(epoll)),
      max_connections_(ConnectionLimit()),
      next_id_(listeners_.size() + 1) {}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(std::vector<UniqueFd> listeners,
                                                              Router route,
                                                              OnRejected on_rejected) {
  ABX_LET(Flag wake, Flag::Create());
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  bool watched = Watch(epoll.get(), wake.fd(), EPOLLIN, 0);
  for (size_t i = 0; i < listeners.size(); ++i)
    watched = watched && Watch(epoll.get(), listeners[i].get(), EPOLLIN, i + 1);
  if (!watched) return Errno("start the server");
  std::unique_ptr<HttpServer> server(
      new HttpServer(std::move(listeners), std::move(wake), std::move(epoll)));
  server->shared_ = {.route = std::move(route), .on_rejected = std::move(on_rejected)};
  ABX_LET(server->workers_.emplace_back(), StartThread([self = server.get()] { self->Work(); }));
  ABX_LET(server->loop_, StartThread([self = server.get()] { self->Loop(); }));
  return server;
}

HttpServer::~HttpServer() {
  stop_.Stop();
  wake_.Raise();
  loop_ = {};
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  queued_.notify_all();
  workers_.clear();
}

void HttpServer::Wake() {
  if (!fed_.exchange(true)) wake_.Raise();
}

void HttpServer::Loop() {
  std::array<epoll_event, 256> events{};
  const size_t listeners = listeners_.size();
  Clock::time_point swept;
  Clock::time_point give_up = Clock::time_point::max();
  while (!(shared_.draining && connections_.empty()) && shared_.now < give_up) {
    const int count = epoll_wait(epoll_.get(), events.data(), static_cast<int>(events.size()),
                                 again_.empty() ? static_cast<int>(kTick.count()) : 0);
    shared_.now = Clock::now();
    for (const uint64_t id : std::exchange(again_, {})) Advance(id);
    for (const epoll_event& event :
         std::span(events).first(static_cast<size_t>(std::max(count, 0)))) {
      const uint64_t id = event.data.u64;
      if (id == 0) wake_.Lower();
      if (id > 0 && id <= listeners) AcceptOn(id - 1);
      if (const auto found = connections_.find(id); found != connections_.end()) {
        found->second.Notice(event.events);
        Advance(id);
      }
    }
    std::unique_lock lock(mutex_);
    auto replies = std::exchange(replies_, {});
    lock.unlock();
    for (auto& [id, reply] : replies) {
      if (const auto found = connections_.find(id); found != connections_.end())
        found->second.Answer(std::move(reply));
      Advance(id);
    }
    if (!shared_.draining && stop_.stopped()) {
      shared_.draining = true;
      give_up = shared_.now + 10s;
      listeners_.clear();
    }
    if (fed_.exchange(false) || shared_.draining || shared_.now - swept >= kTick) {
      swept = shared_.now;
      Sweep(shared_.draining);
    }
  }
  connections_.clear();
}

void HttpServer::Sweep(bool all) {
  std::vector<uint64_t> due;
  for (const auto& [id, connection] : connections_) {
    if (all || connection.streaming() || connection.overdue()) due.push_back(id);
  }
  for (const uint64_t id : due) Advance(id);
}

// Clients that say nothing must not keep out one that will.
bool HttpServer::MakeRoom() {
  const auto oldest = std::ranges::min_element(
      connections_, {}, [](const auto& entry) { return entry.second.idle_since(); });
  if (oldest == connections_.end() || oldest->second.idle_since() == Clock::time_point::max())
    return false;
  connections_.erase(oldest);
  return true;
}

void HttpServer::AcceptOn(size_t listener) {
  for (int accepted = 0; accepted < 64; ++accepted) {
    UniqueFd socket = Accept(listeners_[listener].get());
    if (!socket) {
      // Out of descriptors, the listener stays readable, and nothing tells when one is free.
      if ((errno == EMFILE || errno == ENFILE) && !MakeRoom())
        Deadline().Pause(absl::Milliseconds(10));
      return;
    }
    const absl::StatusOr<std::string> peer = PeerOf(socket.get());
    if (absl::IsPermissionDenied(peer.status()))
      shared_.on_rejected(Cat(peer.status().message()), "another user");
    if (!peer.ok()) continue;
    if (connections_.size() >= max_connections_ && !MakeRoom()) {
      shared_.on_rejected(*peer, "too many connections");
    } else if (Watch(epoll_.get(), socket.get(), EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                     next_id_)) {
      connections_.try_emplace(next_id_++, shared_, std::move(socket), listener, *peer);
    }
  }
}

void HttpServer::Advance(uint64_t id) {
  using enum ServerConnection::Wants;
  const auto found = connections_.find(id);
  if (found == connections_.end()) return;
  const ServerConnection::Wants wants = found->second.Advance();
  if (wants == kAnotherTurn) again_.push_back(id);
  if (wants == kWorker) Submit(id, found->second.TakeWork());
  if (wants == kClosing) connections_.erase(found);
}

void HttpServer::Submit(uint64_t id, std::function<Reply()> work) {
  std::unique_lock lock(mutex_);
  jobs_.emplace_back(id, std::move(work));
  const bool short_of_workers = jobs_.size() > idle_workers_ && workers_.size() < kMaxWorkers;
  lock.unlock();
  queued_.notify_one();
  if (!short_of_workers) return;
  if (absl::StatusOr<std::jthread> worker = StartThread([this] { Work(); }); worker.ok())
    workers_.push_back(*std::move(worker));
}

void HttpServer::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_workers_;
    queued_.wait(lock, [this] { return closed_ || !jobs_.empty(); });
    --idle_workers_;
    if (closed_) return;
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    Reply reply = Guarded([&job] {
                    return absl::StatusOr<Reply>(job.second());
                  }).value_or(Reply{.status = 500});
    job.second = {};
    lock.lock();
    if (replies_.empty()) wake_.Raise();
    replies_.emplace_back(job.first, std::move(reply));
  }
}

}  // namespace agentbox
