#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/stop.h"
#include "net/server_connection.h"

namespace agentbox {

// An HTTP/1.1 server. One thread does all the input and output, and jobs run on others. A unix
// socket admits only this process's own user.
class HttpServer {
 public:
  using OnRejected = decltype(ServerConnection::Shared::on_rejected);

  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(std::vector<UniqueFd> listeners,
                                                           Router route, OnRejected on_rejected);
  // Takes no more connections, and gives the requests under way ten seconds to end.
  ~HttpServer();

  // Has the feeds asked for more. They are asked ten times a second in any case.
  void Wake();

 private:
  HttpServer(std::vector<UniqueFd> listeners, Flag wake, UniqueFd epoll);

  void Loop();
  void AcceptOn(size_t listener);
  bool MakeRoom();
  void Advance(uint64_t id);
  void Sweep(bool all);
  void Submit(uint64_t id, std::function<Reply()> work);
  void Work();

  std::vector<UniqueFd> listeners_;
  Flag wake_;
  UniqueFd epoll_;
  size_t max_connections_;
  ServerConnection::Shared shared_;
  std::map<uint64_t, ServerConnection> connections_;
  std::vector<uint64_t> again_;
  uint64_t next_id_;
  StopSource stop_;
  std::atomic<bool> fed_ = false;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::deque<std::pair<uint64_t, std::function<Reply()>>> jobs_;
  std::vector<std::pair<uint64_t, Reply>> replies_;
  size_t idle_workers_ = 0;
  bool closed_ = false;
  std::vector<std::jthread> workers_;
  std::jthread loop_;
};

// A listener with mode 0600. A socket that nothing listens on any more is replaced.
absl::StatusOr<UniqueFd> ListenOnPath(const std::string& path);
// The same for a path of any length, and a connection to such a socket, which blocks unless
// `flags` has SOCK_NONBLOCK.
absl::StatusOr<UniqueFd> ListenBeneath(const fs::path& path);
absl::StatusOr<UniqueFd> ConnectBeneath(const fs::path& path, int flags = 0);

}  // namespace agentbox
