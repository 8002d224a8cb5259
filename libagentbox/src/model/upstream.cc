#include "model/upstream.h"

#include <fnmatch.h>

#include "base/encoding.h"
#include "base/json.h"

namespace agentbox {
namespace {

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

bool FitsInHeader(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

}  // namespace

bool IsListedPath(const Strings& patterns, std::string_view path) {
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

void RemoveHopFields(HttpHead& head) {
  for (const char* name : kHopFields) head.Remove(name);
  head.version = 11;
}

Upstream::Upstream(BrokerRoute route, Url url)
    : route_(std::move(route)),
      url_(std::move(url)),
      host_(Lower(url_.authority.host)),
      port_(url_.authority.port.value_or(url_.scheme == "https" ? 443 : 80)) {}

absl::StatusOr<Upstream> Upstream::Create(const BrokerRoute& route, const FindPin& find_pin) {
  ABX_LET(const Url url, Url::Parse(Trim(route.url)));
  Upstream upstream(route, url);
  std::string& host = upstream.host_;
  if (const absl::StatusOr<Hostname> name = Hostname::Parse(host); name.ok()) {
    host = name->str();
    upstream.pinned_ = find_pin(*name, upstream.port_);
  }
  const bool local = host == "localhost" || host == "127.0.0.1" || host == "::1";
  const bool keyless = route.key.empty() && route.headers.empty();
  if (url.scheme != "https" && (url.scheme != "http" || !(local || upstream.pinned_ || keyless))) {
    return Invalid("a key cannot go to ", host,
                   " unencrypted; use https://, or pin the host under [egress.hosts]");
  }
  if (!IsWord(route.header, "-_")) return Invalid("'", route.header, "' is not a header's name");
  if (!FitsInHeader(route.prefix + route.key))
    return Invalid("the key for ", host, " must be one line of ASCII to go into a header");
  for (const auto& [name, value] : route.headers) {
    if (!IsWord(name, "-_.") || !FitsInHeader(value))
      return Invalid("each header for ", host, " must be a name and one line of ASCII");
  }
  return upstream;
}

absl::StatusOr<HttpExchange> Upstream::Send(HttpHead head, std::string_view body,
                                            const StopToken& stop) const {
  for (const char* name : kWithheldFields) head.Remove(name);
  if (!route_.key.empty()) head.Set(route_.header, route_.prefix + route_.key);
  for (const auto& [name, value] : route_.headers) head.Set(name, value);
  RemoveHopFields(head);
  head.Set("Accept-Encoding", "identity");
  absl::StatusOr<HttpClient>& client = late_->client;
  std::call_once(late_->made, [&] { client = HttpClient::Create(url_, pinned_); });
  absl::StatusOr<HttpExchange> exchange =
      client.ok() ? client->Start(std::move(head), body, {.stop = stop}) : client.status();
  if (exchange.ok()) return exchange;
  return absl::UnavailableError(Cat("cannot reach ", host_, ": ", exchange.status().message()));
}

KeyMask Upstream::NewMask() const {
  KeyMask mask(route_.key);
  for (const auto& [name, value] : route_.headers) {
    const std::string last_word = value.substr(value.rfind(' ') + 1);
    if (last_word.size() >= kMinMaskedHeaderBytes) mask.Add(last_word);
  }
  return mask;
}

}  // namespace agentbox
