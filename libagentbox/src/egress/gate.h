#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "egress/authorizer.h"

namespace agentbox {

struct GateSockets {
  std::vector<UniqueFd> listeners;  // Inside the box, on EgressRules::Ports().
  UniqueFd dns;                     // Inside the box.
  std::vector<UniqueFd> published;  // On the host's loopback.
  // Makes an unconnected, non-blocking TCP socket inside the box.
  std::function<absl::StatusOr<UniqueFd>()> box_socket;
};

// A box's only way in or out. Each connection has a thread, so that a slow resolver, disk or
// approval holds up nothing else. Destroying the gate ends them all.
class Gate {
 public:
  static constexpr size_t kMaxConnections = 1024;

  static absl::StatusOr<std::unique_ptr<Gate>> Start(EgressRules rules, GateSockets sockets,
                                                     Network network, GateObserver observer);
  ~Gate();

 private:
  struct Worker {
    UniqueFd client;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  Gate(Flag finished, EgressRules rules, GateSockets sockets, Network network,
       GateObserver observer);

  void Listen();
  void AcceptOn(int listener, bool published);
  void ReceiveQuery();
  void StartWorker(UniqueFd client, std::function<void(UniqueFd)> work);
  void ServeVisitor(UniqueFd visitor);

  StopSource stop_;
  Flag finished_;
  GateSockets sockets_;
  EgressAuthorizer authorizer_;
  std::list<Worker> workers_;
  std::jthread listener_;
};

// Serves one client from the box to the end: a proxy request if it came to the proxy port, and
// otherwise a connection to whatever its destination address stands for.
void ServeClient(EgressAuthorizer& authorizer, UniqueFd client);

}  // namespace agentbox
