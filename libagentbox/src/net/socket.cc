#include "net/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <mutex>

#include <absl/time/clock.h>

#include "base/error.h"
#include "base/thread.h"

namespace agentbox {
namespace {

absl::Status Poll(std::array<pollfd, 3>& polls, const Patience& patience) {
  polls[2] = {
      .fd = patience.stop == nullptr ? -1 : patience.stop->fd(), .events = POLLIN, .revents = 0};
  const int ready = Retry([&] {
    const int64_t millis = absl::ToInt64Milliseconds(patience.deadline - absl::Now());
    return poll(polls.data(), polls.size(),
                static_cast<int>(std::clamp<int64_t>(millis, 0, INT32_MAX)));
  });
  if (ready < 0) return Errno("wait for a socket");
  if (ready == 0) return absl::DeadlineExceededError("timed out");
  return polls[2].revents != 0 ? absl::CancelledError("stopped") : absl::OkStatus();
}

void SetOption(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof(on));
}

absl::StatusOr<std::vector<Endpoint>> LookUp(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first); error != 0) {
    return absl::UnavailableError(Cat("cannot resolve ", host, ": ", gai_strerror(error)));
  }
  std::vector<Endpoint> endpoints;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const auto endpoint = Endpoint::FromSocketAddress(
        {reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen});
    if (endpoint) endpoints.push_back(endpoint->WithPort(port));
  }
  freeaddrinfo(first);
  return endpoints;
}

}  // namespace

Patience Patience::For(const Flag& stop, absl::Duration duration) {
  return {.stop = &stop, .deadline = absl::Now() + duration};
}

absl::Status AwaitReady(int fd, int16_t events, const Patience& patience) {
  std::array<pollfd, 3> polls = {{{fd, events, 0}, {-1, 0, 0}}};
  return Poll(polls, patience);
}

absl::StatusOr<bool> AwaitEither(int first, int second, const Patience& patience) {
  std::array<pollfd, 3> polls = {{{first, POLLIN, 0}, {second, POLLIN, 0}}};
  ABX_RETURN_IF_ERROR(Poll(polls, patience));
  return polls[0].revents != 0;
}

absl::Status Receive(int socket, std::string& buffer, const Patience& patience) {
  std::array<char, 4096> piece;
  while (true) {
    const ssize_t size = recv(socket, piece.data(), piece.size(), 0);
    if (size == 0) return absl::UnavailableError("the other side closed the connection");
    if (size > 0) {
      buffer.append(piece.data(), static_cast<size_t>(size));
      return absl::OkStatus();
    }
    if (errno != EAGAIN && errno != EINTR) return Errno("receive");
    ABX_RETURN_IF_ERROR(AwaitReady(socket, POLLIN, patience));
  }
}

absl::Status Send(int socket, std::string_view bytes, const Patience& patience) {
  while (!bytes.empty()) {
    const ssize_t size = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) {
      bytes.remove_prefix(static_cast<size_t>(size));
    } else if (errno == EAGAIN || errno == EINTR) {
      ABX_RETURN_IF_ERROR(AwaitReady(socket, POLLOUT, patience));
    } else {
      return Errno("send");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<UniqueFd> Connect(const Endpoint& to, const Patience& patience, UniqueFd socket) {
  const std::string action = Cat("connect to ", to.ToString());
  sockaddr_storage address{};
  socklen_t size = to.ToSocketAddress(address);
  if (!socket)
    socket.Reset(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) return Errno(action);
  SetOption(socket.get(), IPPROTO_TCP, TCP_NODELAY);
  SetOption(socket.get(), SOL_SOCKET, SO_KEEPALIVE);
  if (connect(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0) return socket;
  if (errno != EINPROGRESS) return Errno(action);
  ABX_RETURN_IF_ERROR(Explain(Cat("cannot ", action), AwaitReady(socket.get(), POLLOUT, patience)));
  int error = 0;
  size = sizeof(error);
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return SystemError(error, action);
  return socket;
}

absl::StatusOr<Endpoint> ListeningAddress(std::string_view text) {
  const std::string whole = Cat(ParseUint(Trim(text)) ? "127.0.0.1:" : "", Trim(text));
  const Authority at = Authority::Parse(whole).value_or(Authority());
  const std::optional<Endpoint> address =
      Endpoint::Parse(Lower(at.host) == "localhost" ? "127.0.0.1" : at.host, at.port.value_or(0));
  if (!address || !at.port)
    return Invalid("'", text, "' is no address to listen on; write it like 127.0.0.1:9090");
  return *address;
}

absl::StatusOr<UniqueFd> Listen(const Endpoint& on) {
  const std::string action = Cat("listen on ", on.ToString());
  sockaddr_storage address{};
  const socklen_t size = on.ToSocketAddress(address);
  UniqueFd listener(socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener) return Errno(action);
  SetOption(listener.get(), SOL_SOCKET, SO_REUSEADDR);
  if (bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    return Errno(action);
  }
  return listener;
}

UniqueFd Accept(int listener) {
  UniqueFd client(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (client) SetOption(client.get(), IPPROTO_TCP, TCP_NODELAY);
  return client;
}

std::optional<Endpoint> LocalEndpoint(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof(address);
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return std::nullopt;
  return Endpoint::FromSocketAddress({reinterpret_cast<const char*>(&address), size});
}

absl::StatusOr<std::vector<Endpoint>> Resolve(const std::string& host, uint16_t port,
                                              const Patience& patience) {
  if (const std::optional<Endpoint> literal = Endpoint::Parse(host, port))
    return std::vector{*literal};
  // getaddrinfo cannot be interrupted, so it runs on a thread that the caller can leave behind.
  struct Lookup {
    explicit Lookup(Flag flag) : done(std::move(flag)) {}
    Flag done;
    std::mutex mutex;
    absl::StatusOr<std::vector<Endpoint>> result;
  };
  ABX_ASSIGN_OR_RETURN(Flag done, Flag::Create());
  const auto lookup = std::make_shared<Lookup>(std::move(done));
  ABX_ASSIGN_OR_RETURN(std::jthread thread, StartThread([lookup, host, port] {
                         const std::lock_guard lock(lookup->mutex);
                         lookup->result = LookUp(host, port);
                         lookup->done.Raise();
                       }));
  if (const absl::Status waited = AwaitReady(lookup->done.fd(), POLLIN, patience); !waited.ok()) {
    thread.detach();
    return Explain(Cat("cannot resolve ", host), waited);
  }
  const std::lock_guard lock(lookup->mutex);
  return lookup->result;
}

}  // namespace agentbox
