#include "model/broker.h"

#include <charconv>

#include <absl/cleanup/cleanup.h>

#include "base/thread.h"
#include "model/meter.h"

namespace agentbox {
namespace {

constexpr size_t kMaxBodyBytes = size_t{64} << 20;
constexpr size_t kMaxHeldBytes = size_t{256} << 20;

std::string Chunk(std::string_view piece) {
  std::array<char, 16> size{};
  const char* end = std::to_chars(size.begin(), size.end(), piece.size(), 16).ptr;
  return piece.empty() ? "" : Cat(std::string_view(size.data(), end), "\r\n", piece, "\r\n");
}

bool IsPlainText(const HttpHead& head) {
  return head.Get("Content-Encoding").empty() &&
         !Contains(ReplaceAll(Lower(head.Get("Content-Type")), "charset=utf-8", ""), "charset");
}

}  // namespace

std::string_view PathOf(const HttpHead& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

struct Broker::Call {
  Link& client;
  StopSource over;  // Stopped when the client leaves, too.
  KeyMask mask = KeyMask();
  std::optional<Meter> meter = {};
  std::shared_ptr<TappedCall> tapped = {};
};

absl::Status Broker::ReadBody(Link& client, HttpRequest& request, std::string input,
                              std::string& body, const Deadline& deadline) {
  const uint64_t announced = ParseUint(request.head().Get("Content-Length")).value_or(0);
  if (announced <= kMaxBodyBytes && Lower(request.head().Get("Expect")) == "100-continue")
    ABX_TRY(client.Send("HTTP/1.1 100 Continue\r\n\r\n", deadline));
  while (true) {
    const size_t before = body.size();
    const absl::Status decoded = request.DecodeBody(input, body);
    held_bytes_ += body.size() - before;
    ABX_TRY(decoded);
    if (announced > kMaxBodyBytes || body.size() > kMaxBodyBytes || held_bytes_ > kMaxHeldBytes)
      return TooLarge("the request is over the limit of 64 MiB, or 256 MiB for all at once");
    if (request.complete()) return absl::OkStatus();
    ABX_TRY(client.Receive(input, deadline));
  }
}

absl::Status Broker::Serve(Link& client, HttpRequest& request, std::string input) {
  const HttpHead& head = request.head();
  const Deadline deadline = Deadline::After(absl::Minutes(2), stop_);
  // Usage could not be read from a WebSocket. This answer makes clients fall back to POST.
  if (Lower(head.Get("Upgrade")) == "websocket") {
    return client.Send(
        "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
        deadline);
  }
  if (!upstream_.Admits(head.method, PathOf(head))) {
    return observer_.deny(
        "path_not_listed",
        Cat(upstream_.route().mirror ? "a mirror is only for downloads, and not for "
                                     : "the key is not for ",
            head.method, ' ', PathOf(head)));
  }
  std::string body;
  absl::Status status = ReadBody(client, request, std::move(input), body, deadline);
  const size_t held = body.size();
  if (status.ok()) status = Forward(client, head, std::move(body));
  held_bytes_ -= held;
  return status;
}

absl::Status Broker::Forward(Link& client, const HttpHead& head, std::string body) const {
  Call call{client, StopSource::Under({stop_})};
  std::optional<Meter>& meter = call.meter;
  if (upstream_.route().metered && head.method == "POST") {
    const Dialect* dialect = Dialect::OfCall(PathOf(head));
    // To count a request's tokens, a provider may fetch what it links to.
    if (dialect != nullptr || Contains(Lower(PathOf(head)), "tokens"))
      ABX_TRY(ScreenProviderTools(body, observer_.tools, IsPlainText(head)));
    if (dialect != nullptr) meter.emplace(*dialect, PathOf(head), body);
  }
  absl::Status status = Tap(call, head, body);
  if (status.ok())
    status = observer_.tap.answer ? PlayBack(call, head, body) : PassOn(call, head, body);
  if (call.tapped) CallHost(observer_.tap.end, *call.tapped).IgnoreError();
  return status;
}

absl::Status Broker::Tap(Call& call, const HttpHead& head, const std::string& body) const {
  if (!observer_.tap.begin || upstream_.route().mirror || head.method != "POST" ||
      Dialect::OfCall(PathOf(head)) == nullptr)
    return absl::OkStatus();
  CallOpening opening{Cat(PathOf(head)), body, upstream_.host(), upstream_.route().metered,
                      Cat(head.Get("X-OpenAI-Subagent"), head.Get("X-Claude-Code-Agent-Id"))};
  call.tapped = opening.call;
  return observer_.tap.begin(std::move(opening));
}

absl::Status Broker::PlayBack(Call& call, const HttpHead& head, const std::string& body) const {
  const WireReply reply = observer_.tap.answer(PathOf(head), body);
  if (call.tapped && reply.plays) call.tapped->NotePlayed(*reply.plays);
  if (call.tapped) call.tapped->Hear(reply.status, reply.body);
  const HttpHead answer{.status = reply.status,
                        .reason = "Played back",
                        .fields = {{"Content-Type", reply.content_type},
                                   {"Content-Length", Cat(reply.body.size())},
                                   {"Connection", "close"}}};
  return call.client.Send(answer.ToString() + (head.method == "HEAD" ? "" : reply.body),
                          {.stop = stop_});
}

absl::Status Broker::PassOn(Call& call, const HttpHead& head, const std::string& body) const {
  std::optional<Meter>& meter = call.meter;
  ABX_TRY(observer_.allow());
  // A provider goes on generating, and charging, for as long as its connection is open.
  ABX_LET(const std::jthread watcher, StartThread([over = call.over, fd = call.client.fd()] {
            Deadline{over.token()}.Await(fd, POLLRDHUP).IgnoreError();
            over.Stop();
          }));
  const absl::Cleanup stop_watcher = [&call] { call.over.Stop(); };
  absl::StatusOr<HttpExchange> exchange = upstream_.Send(head, body, call.mask, call.over.token());
  if (!exchange.ok() && meter && call.over.stopped()) observer_.on_usage(meter->Guess());
  if (!exchange.ok() && !call.over.stopped()) observer_.on_unreached(exchange.status());
  ABX_TRY(exchange.status());
  const HttpHead& answer = exchange->head();
  if (answer.status >= 300) meter.reset();
  if (const std::string coding = Lower(answer.Get("Content-Encoding"));
      !coding.empty() && coding != "identity" && !upstream_.has_nothing_to_hide()) {
    if (meter) observer_.on_usage({});
    return absl::UnavailableError(Cat(
        upstream_.host(), " compressed its reply, which could then not be searched for the key"));
  }
  const bool has_body = head.method != "HEAD" && answer.status != 204 && answer.status != 304;
  observer_.on_traffic(body.size(), Answer(call, *exchange, has_body));
  return absl::OkStatus();
}

void Broker::Report(Meter& meter, bool ended) const {
  for (const ProviderToolUse& use : meter.tool_uses().Take(ended)) observer_.tools.report(use);
  if (!ended && !meter.settled()) return;
  if (const std::optional<ModelCall> call = meter.Take()) observer_.on_usage(*call);
}

uint64_t Broker::Answer(Call& call, HttpExchange& exchange, bool has_body) const {
  const Deadline deadline{.stop = call.over.token()};
  std::optional<Meter>& meter = call.meter;
  HttpHead head = exchange.head();
  RemoveHopFields(head);
  head.Set("Connection", "close");
  if (has_body) head.Set("Transfer-Encoding", "chunked");
  bool heard = call.client.Send(call.mask.Feed(head.ToString()), deadline).ok();
  uint64_t bytes = 0;
  bool ended = !has_body;
  while (heard && !ended) {
    const absl::StatusOr<std::string> piece = exchange.Read(deadline);
    if (!piece.ok()) break;
    ended = piece->empty();
    bytes += piece->size();
    if (meter) {
      meter->Feed(*piece);
      // Before the client sees it, so that no further call slips past a budget.
      Report(*meter, ended);
      if (ended && meter->silent()) observer_.on_usage({});
    }
    const std::string masked = call.mask.Feed(*piece);
    if (call.tapped) call.tapped->Hear(head.status, masked);
    heard = call.client.Send(Chunk(masked) + (ended ? "0\r\n\r\n" : ""), deadline).ok();
  }
  if (meter && !ended) {
    meter->Feed("");
    Report(*meter, /*ended=*/true);
    if (!meter->settled() && !meter->failed()) observer_.on_usage(meter->Guess());
  }
  return bytes;
}

}  // namespace agentbox
