#pragma once

#include <mutex>

#include "agentbox/egress.h"
#include "model/key_source.h"
#include "net/http_client.h"

namespace agentbox {

// Whether one of `patterns` admits a request's path, as BrokerRoute::paths says.
bool IsListedPath(const Strings& patterns, std::string_view path);

// Those of a path and its query that are long enough.
Strings PartsThatMayBeKeys(std::string target);

// Hides a key in a stream, as it is or escaped. It holds back only what could be the key's start.
class KeyMask {
 public:
  explicit KeyMask(const std::string& key = {}) { Add(key); }
  void Add(const std::string& key);
  // An empty piece is the end.
  std::string Feed(std::string_view piece);

 private:
  Strings forms_;
  std::string held_;
};

// Readies the head of a request or a reply for the next connection.
void RemoveHopFields(HttpHead& head);

// The server that a route leads to, and the key for it. Safe on any thread.
class Upstream {
 public:
  // The address to dial in place of a name, if there is one.
  using FindPin = std::function<std::optional<Endpoint>(const Hostname&, uint16_t port)>;

  // InvalidArgument if the key would travel unencrypted, or does not fit in a header.
  static absl::StatusOr<Upstream> Create(const BrokerRoute& route, const FindPin& find_pin);

  const BrokerRoute& route() const { return route_; }
  const std::string& host() const { return host_; }
  uint16_t port() const { return url_.port(); }
  const Url& url() const { return url_; }
  // It is reached by its own name and port, as a mirror is.
  bool keeps_its_address() const { return route_.mirror || route_.port == 0; }
  bool has_nothing_to_hide() const { return keeps_its_address() && route_.key.empty(); }

  // Whether the key is for a request. For a mirror, that is a download of its own.
  bool Admits(std::string_view method, std::string_view path) const;

  // Sends a request with the key in place of the box's credentials, and has `mask` hide what it
  // added. Unavailable if no reply starts.
  absl::StatusOr<HttpExchange> Send(HttpHead head, std::string_view body, KeyMask& mask,
                                    const StopToken& stop) const;

 private:
  // Made at the first request, since that loads TLS.
  struct LateClient {
    std::once_flag made;
    absl::StatusOr<HttpClient> client;
  };

  Upstream(BrokerRoute route, Url url);
  absl::Status AddKey(HttpHead& head, std::string_view body, const std::string& key,
                      KeyMask& mask) const;

  BrokerRoute route_;
  Url url_;
  std::string host_;
  std::optional<Endpoint> pinned_;
  std::shared_ptr<KeySource> key_;
  std::shared_ptr<LateClient> late_ = std::make_shared<LateClient>();
};

}  // namespace agentbox
