#include "net/websocket_client.h"

#include "base/crypto.h"
#include "base/encoding.h"
#include "net/http_client.h"

namespace agentbox {
namespace {

constexpr absl::Duration kQuiet = absl::Seconds(30);

}  // namespace

absl::StatusOr<WebSocketClient> WebSocketClient::Connect(std::string_view url,
                                                         const Deadline& deadline,
                                                         std::string_view subprotocol) {
  ABX_LET(Url address, Url::Parse(Trim(url)));
  if (address.scheme != "ws" && address.scheme != "wss")
    return Invalid("the URL must start with wss:// or ws://");
  address.scheme.replace(0, 2, "http");
  ABX_LET(const HttpClient client, HttpClient::Create(address));
  ABX_LET(const std::string random, RandomBytes(16));
  HttpHead request{.method = "GET",
                   .target = address.path,
                   .fields = {{"Upgrade", "websocket"},
                              {"Sec-WebSocket-Key", ToBase64(random)},
                              {"Sec-WebSocket-Version", "13"}}};
  if (!subprotocol.empty()) request.Set("Sec-WebSocket-Protocol", subprotocol);
  ABX_LET(HttpExchange exchange, client.Start(request, "", deadline));
  if (exchange.head().status != 101 ||
      exchange.head().Get("Sec-WebSocket-Accept") != WebSocketAccept(ToBase64(random)))
    return absl::UnavailableError(
        Cat("it answered ", exchange.head().status, ", and no WebSocket"));
  auto [link, input] = std::move(exchange).Detach();
  return WebSocketClient(std::move(link), std::move(input), deadline.stop);
}

absl::Status WebSocketClient::Send(Opcode opcode, std::string_view payload) {
  ABX_LET(const std::string mask, RandomBytes(4));
  return link_.Send(Frame(opcode, payload, mask), {stop_, absl::Now() + absl::Seconds(10)});
}

absl::StatusOr<std::optional<std::string>> WebSocketClient::Hear(absl::Duration patience) {
  for (const Deadline until{stop_, absl::Now() + patience};;) {
    ABX_LET(std::optional<FrameReader::Message> message, frames_.Next(input_));
    if (message) {
      if (message->opcode == Opcode::kText) return std::move(message->payload);
      if (message->opcode == Opcode::kClose) return absl::UnavailableError("it closed the link");
      if (message->opcode == Opcode::kPing) ABX_TRY(Send(Opcode::kPong, message->payload));
      if (absl::Now() > until.at + kQuiet) return std::nullopt;
      continue;
    }
    const absl::Status received = link_.Receive(input_, until);
    if (absl::IsDeadlineExceeded(received)) break;
    ABX_TRY(received);
    heard_ = absl::Now();
    pinged_ = false;
  }
  const absl::Duration silence = absl::Now() - heard_;
  if (silence > 2 * kQuiet) return absl::UnavailableError("it does not answer");
  if (silence > kQuiet && !std::exchange(pinged_, true)) ABX_TRY(Send(Opcode::kPing, ""));
  return std::nullopt;
}

}  // namespace agentbox
