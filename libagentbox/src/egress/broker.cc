#include "egress/broker.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/encoding.h"
#include "base/error.h"
#include "egress/authorizer.h"
#include "egress/meter.h"

namespace agentbox {
namespace {

constexpr size_t kMaxBodyBytes = size_t{64} << 20;
constexpr size_t kMaxHeldBytes = size_t{256} << 20;
// A shorter key would match ordinary text.
constexpr size_t kMinMaskedBytes = 6;
// Another header may hold a key, or just a word.
constexpr size_t kMinMaskedHeaderBytes = 20;

constexpr std::array kHopFields = {"Connection",     "Keep-Alive", "Proxy-Connection",
                                   "Content-Length", "TE",         "Transfer-Encoding",
                                   "Trailer",        "Upgrade",    "Expect"};
// The box's own credentials, and what would let a reply or a request say more than it seems to.
constexpr std::array kWithheldFields = {
    "Authorization",    "Proxy-Authorization", "X-Api-Key",     "X-Goog-Api-Key",        "Range",
    "X-Forwarded-Host", "X-Original-URL",      "X-Rewrite-URL", "X-HTTP-Method-Override"};

std::string_view PathOf(const HttpHead& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

std::string Chunk(std::string_view piece) {
  std::array<char, 16> size{};
  const char* end = std::to_chars(size.begin(), size.end(), piece.size(), 16).ptr;
  return piece.empty() ? "" : Cat(std::string_view(size.data(), end), "\r\n", piece, "\r\n");
}

}  // namespace

bool IsListedPath(const std::vector<std::string>& patterns, std::string_view path) {
  if (!path.starts_with('/')) return false;
  if (patterns.empty()) return true;
  // A server could read any other spelling as a different path.
  if (!IsWord(path, "/._~:@-") || Contains(path, "/.") || Contains(path, "//")) return false;
  return std::ranges::any_of(patterns, [text = Cat(path)](const std::string& pattern) {
    return fnmatch(pattern.c_str(), text.c_str(), pattern.ends_with("/**") ? 0 : FNM_PATHNAME) == 0;
  });
}

void KeyMask::Add(const std::string& key) {
  if (key.size() < kMinMaskedBytes) return;
  const std::string quoted = Json(key).Canonical();
  const std::string escaped = quoted.substr(1, quoted.size() - 2);
  for (const std::string& form :
       {key, escaped, ReplaceAll(escaped, "/", "\\/"), PercentEncode(key, "._~-")}) {
    if (!Has(forms_, form)) forms_.push_back(form);
  }
}

std::string KeyMask::Feed(std::string_view piece) {
  std::string text = std::exchange(held_, {}).append(piece);
  for (const std::string& form : forms_) text = ReplaceAll(text, form, "[SECRET]");
  if (piece.empty()) return text;
  size_t cut = text.size();
  for (const std::string& form : forms_) {
    for (size_t at = text.size() - std::min(text.size(), form.size()); at < cut; ++at) {
      if (form.starts_with(std::string_view(text).substr(at))) cut = at;
    }
  }
  held_ = text.substr(cut);
  text.resize(cut);
  return text;
}

absl::Status Broker::ReadBody(int client, HttpRequest& request, std::string input,
                              std::string& body, const Deadline& deadline) {
  const uint64_t announced = ParseUint(request.head().Get("Content-Length")).value_or(0);
  if (announced <= kMaxBodyBytes && Lower(request.head().Get("Expect")) == "100-continue")
    ABX_RETURN_IF_ERROR(Send(client, "HTTP/1.1 100 Continue\r\n\r\n", deadline));
  while (true) {
    const size_t before = body.size();
    const absl::Status decoded = request.DecodeBody(input, body);
    held_bytes_ += body.size() - before;
    ABX_RETURN_IF_ERROR(decoded);
    if (announced > kMaxBodyBytes || body.size() > kMaxBodyBytes || held_bytes_ > kMaxHeldBytes)
      return TooLarge("the request is over the limit of 64 MiB, or 256 MiB for all at once");
    if (request.complete()) return absl::OkStatus();
    ABX_RETURN_IF_ERROR(Receive(client, input, deadline));
  }
}

absl::Status Broker::Serve(const EgressAuthorizer& authorizer, int client, HttpRequest& request,
                           std::string input) {
  const HttpHead& head = request.head();
  const Deadline deadline = Deadline::After(absl::Minutes(2), authorizer.stop());
  // Usage could not be read from a WebSocket. This answer makes clients fall back to POST.
  if (Lower(head.Get("Upgrade")) == "websocket") {
    return Send(client,
                "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                deadline);
  }
  constexpr std::array kMethods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  if (!Has(kMethods, head.method) || !IsListedPath(rule_.route.paths, PathOf(head))) {
    return authorizer.Deny({.host = rule_.host, .port = rule_.port, .via = "broker"},
                           "path_not_listed",
                           Cat("the key is not for ", head.method, ' ', PathOf(head)));
  }
  std::string body;
  absl::Status status = ReadBody(client, request, std::move(input), body, deadline);
  const size_t held = body.size();
  if (status.ok()) status = Forward(authorizer, client, head, std::move(body));
  held_bytes_ -= held;
  return status;
}

absl::Status Broker::Forward(const EgressAuthorizer& authorizer, int client, HttpHead head,
                             std::string body) {
  const BrokerRoute& route = rule_.route;
  const Target target{.host = rule_.host, .port = rule_.port, .via = "broker"};
  for (const char* name : kWithheldFields) head.Remove(name);
  if (!route.key.empty()) head.Set(route.header, route.prefix + route.key);
  for (const auto& [name, value] : route.headers) head.Set(name, value);
  for (const char* name : kHopFields) head.Remove(name);
  head.version = 11;
  head.Set("Accept-Encoding", "identity");
  std::optional<Meter> meter;
  if (route.metered && head.method == "POST" && IsModelCall(PathOf(head)))
    meter.emplace(PathOf(head), body);

  ABX_RETURN_IF_ERROR(authorizer.Allow(target));
  std::call_once(connected_, [this] { server_ = HttpClient::Create(rule_.url, rule_.pinned); });
  absl::StatusOr<HttpExchange> exchange =
      server_.ok() ? server_->Start(head, body, {.stop = authorizer.stop()}) : server_.status();
  if (!exchange.ok()) {
    return absl::UnavailableError(
        Cat("cannot reach ", rule_.host, ": ", exchange.status().message()));
  }
  const HttpHead& answer = exchange->head();
  if (const std::string coding = Lower(answer.Get("Content-Encoding"));
      !coding.empty() && coding != "identity") {
    if (meter && answer.status < 300) authorizer.Spent({});
    return absl::UnavailableError(
        Cat(rule_.host, " compressed its reply, which could then not be searched for the key"));
  }
  const bool has_body = head.method != "HEAD" && answer.status != 204 && answer.status != 304;
  authorizer.Count(target, body.size(),
                   Answer(authorizer, client, *exchange,
                          meter && answer.status < 300 ? &*meter : nullptr, has_body));
  return absl::OkStatus();
}

uint64_t Broker::Answer(const EgressAuthorizer& authorizer, int client, HttpExchange& exchange,
                        Meter* meter, bool has_body) const {
  const Deadline deadline{.stop = authorizer.stop()};
  KeyMask mask(rule_.route.key);
  for (const auto& [name, value] : rule_.route.headers) {
    const std::string last_word = value.substr(value.rfind(' ') + 1);
    if (last_word.size() >= kMinMaskedHeaderBytes) mask.Add(last_word);
  }
  HttpHead head = exchange.head();
  for (const char* name : kHopFields) head.Remove(name);
  head.version = 11;
  head.Set("Connection", "close");
  if (has_body) head.Set("Transfer-Encoding", "chunked");
  bool heard = Send(client, mask.Feed(head.ToString()), deadline).ok();
  const auto report = [&] {
    if (const std::optional<ModelCall> call = meter->Take()) authorizer.Spent(*call);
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
      if (ended && meter->silent()) authorizer.Spent({});
    }
    heard =
        heard && Send(client, Chunk(mask.Feed(*piece)) + (ended ? "0\r\n\r\n" : ""), deadline).ok();
  }
  if (meter != nullptr) report();
  return bytes;
}

}  // namespace agentbox
