#pragma once

// The embedded relay: NIP-01, 05, 09, 11, 40 and 42.

#include <deque>
#include <thread>

#include "mesh/mesh_impl.h"
#include "net/http_server.h"

namespace agentbox {

// Signatures are checked on the server's thread, and commits are made on another.
class Relay {
 public:
  // What is to be said to one client. It is under the relay's lock.
  using Mailbox = std::shared_ptr<std::string>;

  struct News {
    uint64_t number;  // In the store; 0 for an ephemeral event.
    NostrEvent event;
    std::string json;
  };

  static absl::StatusOr<std::unique_ptr<Relay>> Start(const Node& node,
                                                      HttpServer::OnRejected on_rejected);
  Relay(const Node& node, Flag queued) : node_(node), queued_(std::move(queued)) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  // The rest is for its connections.

  const Node& node() const { return node_; }
  // The client is told once the event is on disk. False if too many are waiting for that.
  bool Enqueue(NostrEvent event, size_t bytes, const Mailbox& client);
  void Announce(News news);
  // Empties the mailbox into `out`, and gives some news from `next` on. Nothing if that has gone.
  std::optional<std::vector<std::shared_ptr<const News>>> Collect(const Mailbox& client,
                                                                  uint64_t& next, std::string& out);
  uint64_t end_of_news();

  std::atomic<size_t> listeners = 0;

 private:
  Reply Respond(const HttpHead& head);
  Json Describe() const;
  void Write();
  bool FollowStore();

  const Node& node_;
  std::map<std::string, std::string> names_;
  uint64_t followed_ = 0;
  FileWatch commits_;
  Flag queued_;  // Raised while `events_` has any.
  StopSource stop_;

  std::mutex mutex_;
  std::vector<NostrEvent> events_;
  std::vector<Mailbox> senders_;
  size_t queued_bytes_ = 0;
  std::deque<std::shared_ptr<const News>> news_;
  uint64_t first_news_ = 0;
  size_t news_bytes_ = 0;

  std::unique_ptr<HttpServer> http_;
  std::jthread writer_;
};

// One client's WebSocket. `host` is what its proofs must name.
std::shared_ptr<Feed> NewRelayConnection(Relay& relay, std::string host, std::string challenge);
// As a frame.
std::string Acknowledgement(std::string_view id, bool accepted, std::string_view why);

}  // namespace agentbox
