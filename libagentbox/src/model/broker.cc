#include "model/broker.h"

#include <charconv>

#include "model/meter.h"

namespace agentbox {
namespace {

constexpr size_t kMaxBodyBytes = size_t{64} << 20;
constexpr size_t kMaxHeldBytes = size_t{256} << 20;

std::string_view PathOf(const HttpHead& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

std::string Chunk(std::string_view piece) {
  std::array<char, 16> size{};
  const char* end = std::to_chars(size.begin(), size.end(), piece.size(), 16).ptr;
  return piece.empty() ? "" : Cat(std::string_view(size.data(), end), "\r\n", piece, "\r\n");
}

}  // namespace

absl::Status Broker::ReadBody(int client, HttpRequest& request, std::string input,
                              std::string& body, const Deadline& deadline) {
  const uint64_t announced = ParseUint(request.head().Get("Content-Length")).value_or(0);
  if (announced <= kMaxBodyBytes && Lower(request.head().Get("Expect")) == "100-continue")
    ABX_TRY(Send(client, "HTTP/1.1 100 Continue\r\n\r\n", deadline));
  while (true) {
    const size_t before = body.size();
    const absl::Status decoded = request.DecodeBody(input, body);
    held_bytes_ += body.size() - before;
    ABX_TRY(decoded);
    if (announced > kMaxBodyBytes || body.size() > kMaxBodyBytes || held_bytes_ > kMaxHeldBytes)
      return TooLarge("the request is over the limit of 64 MiB, or 256 MiB for all at once");
    if (request.complete()) return absl::OkStatus();
    ABX_TRY(Receive(client, input, deadline));
  }
}

absl::Status Broker::Serve(int client, HttpRequest& request, std::string input) {
  const HttpHead& head = request.head();
  const Deadline deadline = Deadline::After(absl::Minutes(2), stop_);
  // Usage could not be read from a WebSocket. This answer makes clients fall back to POST.
  if (Lower(head.Get("Upgrade")) == "websocket") {
    return Send(client,
                "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                deadline);
  }
  constexpr std::array kMethods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  if (!Has(kMethods, head.method) || !IsListedPath(upstream_.route().paths, PathOf(head))) {
    return observer_.deny("path_not_listed",
                          Cat("the key is not for ", head.method, ' ', PathOf(head)));
  }
  std::string body;
  absl::Status status = ReadBody(client, request, std::move(input), body, deadline);
  const size_t held = body.size();
  if (status.ok()) status = Forward(client, head, std::move(body));
  held_bytes_ -= held;
  return status;
}

absl::Status Broker::Forward(int client, const HttpHead& head, std::string body) const {
  std::optional<Meter> meter;
  if (const Dialect* dialect = Dialect::OfCall(PathOf(head));
      dialect != nullptr && upstream_.route().metered && head.method == "POST") {
    meter.emplace(*dialect, PathOf(head), body);
  }
  ABX_TRY(observer_.allow());
  ABX_LET(HttpExchange exchange, upstream_.Send(head, body, stop_));
  const HttpHead& answer = exchange.head();
  if (answer.status >= 300) meter.reset();
  if (const std::string coding = Lower(answer.Get("Content-Encoding"));
      !coding.empty() && coding != "identity") {
    if (meter) observer_.on_usage({});
    return absl::UnavailableError(Cat(
        upstream_.host(), " compressed its reply, which could then not be searched for the key"));
  }
  const bool has_body = head.method != "HEAD" && answer.status != 204 && answer.status != 304;
  observer_.on_traffic(body.size(), Answer(client, exchange, meter ? &*meter : nullptr, has_body));
  return absl::OkStatus();
}

uint64_t Broker::Answer(int client, HttpExchange& exchange, Meter* meter, bool has_body) const {
  const Deadline deadline{.stop = stop_};
  KeyMask mask = upstream_.NewMask();
  HttpHead head = exchange.head();
  RemoveHopFields(head);
  head.Set("Connection", "close");
  if (has_body) head.Set("Transfer-Encoding", "chunked");
  bool heard = Send(client, mask.Feed(head.ToString()), deadline).ok();
  const auto report = [&] {
    if (const std::optional<ModelCall> call = meter->Take()) observer_.on_usage(*call);
  };
  uint64_t bytes = 0;
  // A client that leaves early has still spent the tokens, so the reply is read to its end.
  for (bool ended = !has_body; !ended && (heard || meter != nullptr);) {
    const absl::StatusOr<std::string> piece = exchange.Read(deadline);
    if (!piece.ok()) break;
    ended = piece->empty();
    bytes += piece->size();
    if (meter != nullptr) {
      meter->Feed(*piece);
      // Before the client sees it, so that no further call slips past a budget.
      if (meter->settled()) report();
      if (ended && meter->silent()) observer_.on_usage({});
    }
    heard =
        heard && Send(client, Chunk(mask.Feed(*piece)) + (ended ? "0\r\n\r\n" : ""), deadline).ok();
  }
  if (meter != nullptr) report();
  return bytes;
}

}  // namespace agentbox
