#include "net/http_client.h"

#include <absl/time/clock.h>

namespace agentbox {
namespace {

constexpr absl::Duration kTimeToConnect = absl::Seconds(10);

std::string Bracketed(const std::string& host) {
  return Contains(host, ":") ? Cat('[', host, ']') : host;
}

}  // namespace

absl::StatusOr<std::string> HttpExchange::Read(const Deadline& deadline) {
  std::string piece;
  while (true) {
    ABX_TRY(response_.DecodeBody(input_, piece));
    if (!piece.empty() || response_.complete()) return piece;
    const absl::Status received = link_.Receive(input_, deadline);
    ABX_TRY(absl::IsUnavailable(received) && response_.EndsAtClose() ? absl::OkStatus() : received);
  }
}

absl::StatusOr<std::string> HttpExchange::ReadAll(size_t max_bytes, const Deadline& deadline) {
  std::string body;
  while (body.size() <= max_bytes) {
    if (absl::Now() > deadline.at) return absl::DeadlineExceededError("timed out");
    ABX_LET(const std::string piece, Read(deadline));
    if (piece.empty()) return body;
    body += piece;
  }
  return TooLarge("the answer is larger than the limit of ", max_bytes >> 20, " MiB");
}

absl::StatusOr<HttpClient> HttpClient::Create(const Url& url, std::optional<Endpoint> pinned) {
  const bool secure = url.scheme == "https";
  if (!secure && url.scheme != "http")
    return Invalid("the URL must start with https:// or http://");
  HttpClient client;
  client.host_ = Lower(url.authority.host);
  const uint16_t usual = secure ? 443 : 80;
  client.port_ = url.authority.port.value_or(usual);
  client.origin_ = Cat(url.scheme, "://", Bracketed(client.host_),
                       client.port_ == usual ? "" : Cat(':', client.port_));
  client.pinned_ = pinned;
  if (!pinned) {
    ABX_LET(const ProxySettings settings, ProxySettings::Read(GetEnv));
    if (const UpstreamProxy* proxy = settings.ForOwnUse(client.host_, client.port_, !secure))
      client.proxy_ = *proxy;
  }
  if (secure) {
    ABX_LET(client.tls_, LoadTlsContext());
  }
  return client;
}

absl::StatusOr<Link> HttpClient::Dial(const Deadline& deadline) const {
  ABX_LET(const std::vector<Endpoint> addresses,
          pinned_ ? std::vector{*pinned_}
                  : Resolve(proxy_ ? proxy_->host : host_, proxy_ ? proxy_->port : port_,
                            deadline.Within(kTimeToConnect)));
  const auto connect = [](const Endpoint& to, const Deadline& by) { return Connect(to, by); };
  absl::StatusOr<UniqueFd> socket = ConnectInTurn(addresses, connect, kTimeToConnect, deadline);
  ABX_TRY(socket.status());
  const Deadline brief = deadline.Within(kTimeToConnect);
  if (proxy_ && tls_)
    ABX_TRY(proxy_->OpenTunnel(socket->get(), Bracketed(host_), port_, brief).status());
  Link link(*std::move(socket));
  if (tls_) ABX_TRY(link.StartTls(*tls_, host_, brief));
  return link;
}

absl::StatusOr<HttpExchange> HttpClient::Start(HttpHead request, std::string_view body,
                                               const Deadline& deadline) const {
  request.Set("Host", origin_.substr(origin_.find("://") + 3));
  const bool upgrade = !request.Get("Upgrade").empty();
  request.Set("Connection", upgrade ? "Upgrade" : "close");
  request.Remove("Transfer-Encoding");
  request.Remove("Content-Length");
  if (!body.empty() || request.method.starts_with('P'))
    request.Set("Content-Length", Cat(body.size()));
  if (proxy_ && !tls_) {
    request.target = origin_ + request.target;
    if (!proxy_->authorization.empty()) request.Set("Proxy-Authorization", proxy_->authorization);
  }
  for (const auto& [name, value] : request.fields) {
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
      return Invalid("the header ", name, " holds a line break");
  }
  ABX_LET(Link link, Dial(deadline));
  ABX_TRY(link.Send(request.ToString(), deadline));
  // A server may refuse a body before it has read it, and its answer says why.
  const absl::Status sent = link.Send(body, deadline);
  std::string input;
  while (absl::Now() < deadline.at) {
    ABX_LET(const std::optional<size_t> size, MeasureHttpHead(input));
    if (!size) {
      const absl::Status received = link.Receive(input, deadline);
      if (!received.ok()) return sent.ok() ? received : sent;
      continue;
    }
    ABX_LET(HttpResponse response, HttpResponse::Parse(input.substr(0, *size), request.method));
    input.erase(0, *size);
    if (response.head().status >= 200 || (upgrade && response.head().status == 101))
      return HttpExchange(std::move(link), std::move(response), std::move(input));
  }
  return absl::DeadlineExceededError("timed out");
}

}  // namespace agentbox
