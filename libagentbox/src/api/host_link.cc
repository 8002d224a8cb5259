#include "api/host_link.h"

#include <poll.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "net/websocket.h"

namespace agentbox {
namespace {

class Conversation {
 public:
  Conversation(App& app, Link link, std::string input, const Flag& stop)
      : app_(app), link_(std::move(link)), input_(std::move(input)), stop_(stop) {}

  // Ends only with an error. `next` moves past what has been sent.
  absl::Status Run(uint64_t& next) {
    absl::Time heard = absl::Now();
    for (bool pinged = false;;) {
      ABX_RETURN_IF_ERROR(Hear());
      ABX_RETURN_IF_ERROR(app_.hub.CatchUp().status());
      uint64_t reached = next;
      const EventHub::Items items = app_.hub.Read(reached, SIZE_MAX);
      for (const auto& item : items) {
        Json event = item->event.Without("action_type_name");
        event.Set("type", kActionKind).Set("direction", "outbound");
        if (item->is_action) ABX_RETURN_IF_ERROR(Say(Opcode::kText, event.Canonical()));
        next = item->position + 1;
      }
      next = reached;
      const absl::Status received =
          link_.Receive(input_, Patience::For(stop_, absl::Milliseconds(items.empty() ? 50 : 1)));
      if (!absl::IsDeadlineExceeded(received)) ABX_RETURN_IF_ERROR(received);
      if (received.ok()) heard = absl::Now();
      const absl::Duration silence = absl::Now() - heard;
      if (silence > absl::Seconds(60)) return absl::UnavailableError("the host does not answer");
      if (silence > absl::Seconds(30) && !pinged) ABX_RETURN_IF_ERROR(Say(Opcode::kPing, ""));
      pinged = silence > absl::Seconds(30);
    }
  }

 private:
  absl::Status Say(Opcode opcode, std::string_view payload) {
    ABX_ASSIGN_OR_RETURN(const std::string mask, RandomBytes(4));
    return link_.Send(Frame(opcode, payload, mask), Patience::For(stop_, absl::Seconds(10)));
  }

  absl::Status Hear() {
    while (true) {
      ABX_ASSIGN_OR_RETURN(const auto message, frames_.Next(input_));
      if (!message) return absl::OkStatus();
      if (message->opcode == Opcode::kClose)
        return absl::UnavailableError("the host closed the link");
      if (message->opcode == Opcode::kPing)
        ABX_RETURN_IF_ERROR(Say(Opcode::kPong, message->payload));
      Json event = Json::Parse(message->opcode == Opcode::kText ? message->payload : "", 32)
                       .value_or(Json());
      if (!event["type"].is_string()) continue;
      ABX_ASSIGN_OR_RETURN(const EventRecord record,
                           app_.runtime.slots().events().Dispatch(
                               {.kind = Cat(kInboundKind),
                                .payload = event.Set("direction", "inbound").Canonical()}));
      if (event["type"].str() == "user_interaction") app_.tasks.Notify(record.event.payload);
    }
  }

  App& app_;
  Link link_;
  std::string input_;
  const Flag& stop_;
  FrameReader frames_{/*from_client=*/false};
};

absl::StatusOr<HttpExchange> Open(const Url& url, const Flag& stop) {
  ABX_ASSIGN_OR_RETURN(const HttpClient client, HttpClient::Create(url));
  ABX_ASSIGN_OR_RETURN(const std::string random, RandomBytes(16));
  const HttpHead request{.method = "GET",
                         .target = url.path,
                         .fields = {{"Upgrade", "websocket"},
                                    {"Sec-WebSocket-Key", ToBase64(random)},
                                    {"Sec-WebSocket-Version", "13"},
                                    {"Sec-WebSocket-Protocol", "vc-agent-events.v1"}}};
  ABX_ASSIGN_OR_RETURN(HttpExchange exchange,
                       client.Start(request, "", Patience::For(stop, absl::Seconds(10))));
  if (exchange.head().status != 101 ||
      exchange.head().Get("Sec-WebSocket-Accept") != WebSocketAccept(ToBase64(random)))
    return absl::UnavailableError(
        Cat("the host answered ", exchange.head().status, ", and no WebSocket"));
  return exchange;
}

}  // namespace

void LinkToHost(App& app, Log& log, const Url& url, const Flag& stop) {
  uint64_t next = app.hub.Latest(0).second;
  for (int delay = 250;; delay = std::min(2 * delay, 30000)) {
    absl::StatusOr<HttpExchange> exchange = Open(url, stop);
    absl::Status ended = exchange.status();
    if (exchange.ok()) {
      log.Write("host.linked");
      const absl::Time began = absl::Now();
      auto [link, input] = std::move(*exchange).Detach();
      ended = Conversation(app, std::move(link), std::move(input), stop).Run(next);
      if (absl::Now() - began > absl::Seconds(5)) delay = 250;
    }
    log.Write("host.unlinked", Json::Object({{"why", Cat(ended.message())}}));
    if (pollfd stopped{stop.fd(), POLLIN, 0}; poll(&stopped, 1, delay) != 0) return;
  }
}

}  // namespace agentbox
