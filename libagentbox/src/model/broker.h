#pragma once

#include <atomic>

#include "model/provider_tools.h"
#include "model/tapped_call.h"
#include "model/upstream.h"

namespace agentbox {

class Meter;

// Each member is required. They are called on the threads that serve requests, possibly at once.
struct BrokerObserver {
  // Before a request is sent on. An error refuses it.
  std::function<absl::Status()> allow;
  // Takes an EgressDecision's reason and detail, and returns the error for the client.
  std::function<absl::Status(std::string_view, std::string_view)> deny;
  std::function<void(uint64_t sent, uint64_t received)> on_traffic;
  std::function<void(const ModelCall&)> on_usage;
  ProviderToolRules tools;
  std::function<void(const absl::Status&)> on_unreached;  // After `allow`, if no reply began.
  CallTap tap = {};
};

std::string_view PathOf(const HttpHead& head);

// Passes a box's requests on to one Upstream, and meters the replies. Safe on any thread.
class Broker {
 public:
  Broker(Upstream upstream, BrokerObserver observer, StopToken stop)
      : upstream_(std::move(upstream)), observer_(std::move(observer)), stop_(std::move(stop)) {}

  const Upstream& upstream() const { return upstream_; }
  // Serves one request, of whose body `input` is the start. An error is for the client to be told.
  absl::Status Serve(Link& client, HttpRequest& request, std::string input);

 private:
  struct Call;

  absl::Status ReadBody(Link& client, HttpRequest& request, std::string input, std::string& body,
                        const Deadline& deadline);
  absl::Status Forward(Link& client, const HttpHead& head, std::string body) const;
  absl::Status Tap(Call& call, const HttpHead& head, const std::string& body) const;
  absl::Status PassOn(Call& call, const HttpHead& head, const std::string& body) const;
  absl::Status PlayBack(Call& call, const HttpHead& head, const std::string& body) const;
  // Returns how many bytes the server sent.
  uint64_t Answer(Call& call, HttpExchange& exchange, bool has_body) const;
  void Report(Meter& meter, bool ended) const;

  Upstream upstream_;
  BrokerObserver observer_;
  StopToken stop_;
  std::atomic<size_t> held_bytes_ = 0;
};

}  // namespace agentbox
