#pragma once

#include "net/http.h"
#include "net/link.h"
#include "net/upstream_proxy.h"

namespace agentbox {

// One request that has been sent, and its answer as that arrives.
class HttpExchange {
 public:
  const HttpHead& head() const { return response_.head(); }

  // The next piece of the body, without its transfer coding. An empty piece is the end.
  absl::StatusOr<std::string> Read(const Deadline& deadline);
  // OutOfRange past `max_bytes`.
  absl::StatusOr<std::string> ReadAll(size_t max_bytes, const Deadline& deadline);
  // After a 101: the connection, and what has already come on it.
  std::pair<Link, std::string> Detach() && { return {std::move(link_), std::move(input_)}; }

 private:
  friend class HttpClient;
  HttpExchange(Link link, HttpResponse response, std::string input)
      : link_(std::move(link)), response_(std::move(response)), input_(std::move(input)) {}

  Link link_;
  HttpResponse response_;
  std::string input_;
};

// Talks to one origin, through the host's proxy if it has one. It verifies TLS and follows no
// redirect. Safe on any thread: each request has a connection of its own.
class HttpClient {
 public:
  // With `pinned`, that address is dialled in place of the URL's host.
  static absl::StatusOr<HttpClient> Create(const Url& url, std::optional<Endpoint> pinned = {});

  // Such as "https://example.org:8443".
  const std::string& origin() const { return origin_; }

  // Sets Host, Content-Length and Connection itself. Returns once the answer's head is in.
  absl::StatusOr<HttpExchange> Start(HttpHead request, std::string_view body,
                                     const Deadline& deadline) const;

 private:
  HttpClient() = default;
  absl::StatusOr<Link> Dial(const Deadline& deadline) const;

  std::string host_;
  uint16_t port_ = 0;
  std::string origin_;
  std::optional<Endpoint> pinned_;
  std::optional<UpstreamProxy> proxy_;
  std::shared_ptr<ssl_ctx_st> tls_;
};

}  // namespace agentbox
