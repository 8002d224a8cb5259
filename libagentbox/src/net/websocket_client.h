#pragma once

#include "net/host.h"
#include "net/link.h"
#include "net/websocket.h"

namespace agentbox {

// Text messages over ws:// or wss://, through the host's proxy if it has one. One thread at a time.
class WebSocketClient {
 public:
  // Every later wait ends too when `deadline.stop` stops.
  static absl::StatusOr<WebSocketClient> Connect(std::string_view url, const Deadline& deadline,
                                                 std::string_view subprotocol = {});

  absl::Status Say(std::string_view text) { return Send(Opcode::kText, text); }
  // Nothing if no message comes in that time. Unavailable once the server has closed the link, or
  // has not answered a ping.
  absl::StatusOr<std::optional<std::string>> Hear(absl::Duration patience);
  // Once Hear has given nothing, it has no more until this is readable.
  int fd() const { return link_.fd(); }

 private:
  WebSocketClient(Link link, std::string input, StopToken stop)
      : link_(std::move(link)), input_(std::move(input)), stop_(std::move(stop)) {}

  absl::Status Send(Opcode opcode, std::string_view payload);

  Link link_;
  std::string input_;
  StopToken stop_;
  FrameReader frames_{/*from_client=*/false};
  absl::Time heard_ = absl::Now();
  bool pinged_ = false;
};

}  // namespace agentbox
