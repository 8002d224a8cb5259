#pragma once

#include <atomic>
#include <mutex>

#include "egress/rules.h"
#include "net/http_client.h"

namespace agentbox {

class Meter;
class EgressAuthorizer;

// Whether one of `patterns` admits a request's path, as BrokerRoute::paths says.
bool IsListedPath(const std::vector<std::string>& patterns, std::string_view path);

// Hides a key in a stream, as it is or escaped. It holds back only what could be the key's start.
class KeyMask {
 public:
  explicit KeyMask(const std::string& key) { Add(key); }
  void Add(const std::string& key);
  // An empty piece is the end.
  std::string Feed(std::string_view piece);

 private:
  std::vector<std::string> forms_;
  std::string held_;
};

// Passes a box's requests on to one server with a key added. Safe on any thread.
class Broker {
 public:
  explicit Broker(EgressRules::Brokered rule) : rule_(std::move(rule)) {}

  uint16_t port() const { return rule_.route.port; }
  // Serves one request, of whose body `input` is the start. An error is for the client to be told.
  absl::Status Serve(const EgressAuthorizer& authorizer, int client, HttpRequest& request,
                     std::string input);

 private:
  absl::Status ReadBody(int client, HttpRequest& request, std::string input, std::string& body,
                        const Deadline& deadline);
  absl::Status Forward(const EgressAuthorizer& authorizer, int client, HttpHead head,
                       std::string body);
  // Returns how many bytes the server sent.
  uint64_t Answer(const EgressAuthorizer& authorizer, int client, HttpExchange& exchange,
                  Meter* meter, bool has_body) const;

  EgressRules::Brokered rule_;
  std::once_flag connected_;
  absl::StatusOr<HttpClient> server_;
  std::atomic<size_t> held_bytes_ = 0;
};

}  // namespace agentbox
