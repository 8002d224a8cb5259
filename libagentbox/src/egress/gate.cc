#include "egress/gate.h"

#include <poll.h>

#include "base/thread.h"
#include "egress/relay.h"
#include "net/dns.h"

namespace agentbox {

Gate::Gate(Flag finished, EgressRules rules, GateSockets sockets, Network network,
           GateObserver observer)
    : finished_(std::move(finished)),
      sockets_(std::move(sockets)),
      authorizer_(std::move(rules), std::move(network), std::move(observer), stop_.token()) {}

Gate::~Gate() { stop_.Stop(); }

absl::StatusOr<std::unique_ptr<Gate>> Gate::Start(EgressRules rules, GateSockets sockets,
                                                  Network network, GateObserver observer) {
  ABX_LET(Flag finished, Flag::Create());
  std::unique_ptr<Gate> gate(new Gate(std::move(finished), std::move(rules), std::move(sockets),
                                      std::move(network), std::move(observer)));
  ABX_LET(gate->listener_, StartThread([self = gate.get()] { self->Listen(); }));
  return gate;
}

void Gate::Listen() {
  std::vector<pollfd> polls = {{finished_.fd(), POLLIN, 0}, {sockets_.dns.get(), POLLIN, 0}};
  const size_t first_listener = polls.size();
  for (const UniqueFd& listener : sockets_.listeners) polls.push_back({listener.get(), POLLIN, 0});
  const size_t first_published = polls.size();
  for (const UniqueFd& listener : sockets_.published) polls.push_back({listener.get(), POLLIN, 0});

  while (true) {
    // At the limit, clients wait in the kernel's queue until a connection ends.
    const size_t watched = workers_.size() < kMaxConnections ? polls.size() : 1;
    if (!Deadline{stop_.token()}.Poll({polls.data(), watched}).ok()) return;
    if (polls[0].revents != 0) {
      finished_.Lower();
      workers_.remove_if([](const Worker& worker) { return worker.done.load(); });
    }
    if (watched > 1 && polls[1].revents != 0) ReceiveQuery();
    for (size_t i = first_listener; i < watched; ++i) {
      if (polls[i].revents != 0) AcceptOn(polls[i].fd, i >= first_published);
    }
  }
}

void Gate::AcceptOn(int listener, bool published) {
  UniqueFd client = Accept(listener);
  if (!client) {
    // Out of descriptors, the listener stays readable; do not spin on it.
    if (errno == EMFILE || errno == ENFILE) Deadline{stop_.token()}.Pause(absl::Milliseconds(20));
  } else if (published) {
    StartWorker(std::move(client), [this](UniqueFd fd) { ServeVisitor(std::move(fd)); });
  } else {
    StartWorker(std::move(client),
                [this](UniqueFd fd) { ServeClient(authorizer_, std::move(fd)); });
  }
}

void Gate::ReceiveQuery() {
  std::array<char, 1500> packet{};
  sockaddr_storage from{};
  socklen_t from_size = sizeof(from);
  const ssize_t size = recvfrom(sockets_.dns.get(), packet.data(), packet.size(), MSG_DONTWAIT,
                                reinterpret_cast<sockaddr*>(&from), &from_size);
  const auto parsed =
      size > 0 ? DnsQuery::Parse({packet.data(), static_cast<size_t>(size)}) : std::nullopt;
  if (!parsed) return;
  StartWorker({}, [this, query = *parsed, from, from_size](UniqueFd /*none*/) {
    const std::optional<uint32_t> address = authorizer_.AddressFor(query.name());
    const std::string reply = address ? query.Answer(*address) : query.NoSuchName();
    sendto(sockets_.dns.get(), reply.data(), reply.size(), MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&from), from_size);
  });
}

void Gate::StartWorker(UniqueFd client, std::function<void(UniqueFd)> work) {
  Worker& worker = workers_.emplace_back();
  worker.client = std::move(client);
  absl::StatusOr<std::jthread> thread = StartThread([this, &worker, work = std::move(work)] {
    work(std::move(worker.client));
    worker.done = true;
    finished_.Raise();
  });
  if (thread.ok()) {
    worker.thread = *std::move(thread);
  } else {
    workers_.pop_back();
  }
}

void Gate::ServeVisitor(UniqueFd visitor) {
  const std::optional<Endpoint> local = LocalEndpoint(visitor.get());
  if (!local) return;
  const Target target{.host = "localhost", .port = local->port(), .via = "publish"};
  absl::StatusOr<UniqueFd> socket = sockets_.box_socket();
  if (!socket.ok() || !authorizer_.Allow(target).ok()) return;
  socket = Connect(Endpoint::Loopback(target.port),
                   Deadline::After(absl::Seconds(10), stop_.token()), *std::move(socket));
  if (!socket.ok()) return;
  Flow out;
  Flow in;
  Relay(socket->get(), visitor.get(), out, in, stop_.token());
  authorizer_.Count(target, out.bytes, in.bytes);
}

}  // namespace agentbox
