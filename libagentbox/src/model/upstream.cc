#include "model/upstream.h"

#include <fnmatch.h>

#include "base/encoding.h"
#include "base/json.h"
#include "model/aws_signature.h"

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
    "Authorization",  "X-Api-Key",     "X-Goog-Api-Key",         "Range",  "X-Forwarded-Host",
    "X-Original-URL", "X-Rewrite-URL", "X-HTTP-Method-Override", "Api-Key"};

bool FitsInHeader(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// A server could read any other spelling as a different path.
bool HasOneSpelling(std::string_view path, std::string_view also = "") {
  return IsWord(path, Cat("/._~:@-", also)) && !Contains(path, "/.") && !Contains(path, "//");
}

// Registries keep the files elsewhere than their indexes, on the same server. That may be a forge,
// whose archives of repositories are no packages.
bool IsPackageFile(std::string_view path) {
  if (Contains(path, "/repository/archive") || Contains(path, "/-/archive/")) return false;
  // The second is where GitHub has those of npm.
  if ((path.ends_with(".tgz") && Contains(path, "/-/")) || path.starts_with("/download/@"))
    return true;
  if (path.ends_with("/download")) return Contains(path, "/crates/") || Contains(path, "/cargo/");
  if (path.ends_with(".tar.gz") || path.ends_with(".zip"))
    return Contains(path, "/packages/") || Contains(path, "/pypi/") || Contains(path, "/+f/");
  return path.ends_with(".whl") || path.ends_with(".whl.metadata") || path.ends_with(".crate");
}

}  // namespace

Strings PartsThatMayBeKeys(std::string target) {
  std::ranges::replace_if(target, [](char c) { return Contains("?&=", {&c, 1}); }, '/');
  Strings parts;
  for (const std::string_view part : Fields(target, '/')) {
    if (part.size() >= kMinMaskedHeaderBytes) parts.push_back(PercentDecode(part));
  }
  return parts;
}

bool IsListedPath(const Strings& patterns, std::string_view path) {
  if (!path.starts_with('/')) return false;
  if (patterns.empty()) return true;
  if (!HasOneSpelling(path)) return false;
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
      key_(std::make_shared<KeySource>(route_)) {}

absl::StatusOr<Upstream> Upstream::Create(const BrokerRoute& route, const FindPin& find_pin) {
  ABX_LET(const Url url, Url::Parse(Trim(route.url)));
  Upstream upstream(route, url);
  std::string& host = upstream.host_;
  if (const absl::StatusOr<Hostname> name = Hostname::Parse(host); name.ok()) {
    host = name->str();
    upstream.pinned_ = find_pin(*name, url.port());
  }
  const bool keyless = route.key.empty() && route.headers.empty() && route.key_command.empty() &&
                       PartsThatMayBeKeys(route.target).empty();
  // A mirror's key travels as the user's own package manager sends it.
  const bool may_be_plain = IsLocalhost(host) || upstream.pinned_ || keyless || route.mirror;
  if (url.scheme != "https" && (url.scheme != "http" || !may_be_plain)) {
    return Invalid("a key cannot go to ", host,
                   " unencrypted; use https://, or pin the host under [egress.hosts]");
  }
  if (!FitsInHeader(route.target) || Contains(route.target, " "))
    return Invalid("the path for ", host, " must be ASCII without spaces");
  if (!IsWord(route.header, "-_")) return Invalid("'", route.header, "' is not a header's name");
  if (route.signing == BrokerRoute::Signing::kNone && !FitsInHeader(route.prefix + route.key))
    return Invalid("the key for ", host, " must be one line of ASCII to go into a header");
  for (const auto& [name, value] : route.headers) {
    if (!IsWord(name, "-_.") || !FitsInHeader(value))
      return Invalid("each header for ", host, " must be a name and one line of ASCII");
  }
  return upstream;
}

bool Upstream::Admits(std::string_view method, std::string_view path) const {
  if (route_.mirror) {
    const std::string plain = PercentDecode(path);
    const std::string_view base =
        std::string_view(url_.path).substr(0, url_.path.find_last_not_of('/') + 1);
    const bool beneath = Cat(plain, '/').starts_with(PercentDecode(base) + '/');
    if (!path.starts_with('/') || !HasOneSpelling(plain, "+!$=, ")) return false;
    if (method == "POST") return beneath && Contains(plain, "/-/npm/v1/security/");
    return (method == "GET" || method == "HEAD") && (beneath || IsPackageFile(plain));
  }
  constexpr std::array kMethods = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  // Bedrock names a model by an id or an ARN, which it takes as one part of the path.
  const std::string listed = path.starts_with("/model/") && route_.metered
                                 ? ReplaceAll(ReplaceAll(path, "%3A", ":"), "%2F", "~")
                                 : Cat(path);
  return Has(kMethods, method) && IsListedPath(route_.paths, listed);
}

absl::Status Upstream::AddKey(HttpHead& head, std::string_view body, const std::string& key,
                              KeyMask& mask) const {
  if (route_.signing == BrokerRoute::Signing::kAws) {
    const Json credentials = Json::ParseOrNull(key);
    if (!credentials["SecretAccessKey"].is_string())
      return Unready("the AWS credentials for ", host_, " have no SecretAccessKey");
    for (const char* name : {"AccessKeyId", "SecretAccessKey", "SessionToken"})
      mask.Add(credentials[name].bytes());
    const std::string& origin = late_->client->origin();
    SignForAws(head, body, credentials,
               {origin.substr(origin.find("://") + 3), route_.region, "bedrock", absl::Now()});
  } else if (!key.empty()) {
    head.Set(route_.header, route_.prefix + key);
    mask.Add(key);
  }
  return absl::OkStatus();
}

absl::StatusOr<HttpExchange> Upstream::Send(HttpHead head, std::string_view body, KeyMask& mask,
                                            const StopToken& stop) const {
  const auto unreachable = [this](const absl::Status& status) {
    return absl::UnavailableError(Cat("cannot reach ", host_, ": ", status.message()));
  };
  absl::StatusOr<HttpClient>& client = late_->client;
  std::call_once(late_->made, [&] { client = HttpClient::Create(url_, pinned_); });
  if (!client.ok()) return unreachable(client.status());
  for (const char* name : kWithheldFields) {
    if (!has_nothing_to_hide()) head.Remove(name);
  }
  head.Remove("Proxy-Authorization");
  ABX_LET(const std::string key, key_->Get(stop));
  ABX_TRY(AddKey(head, body, key, mask));
  for (const auto& [name, value] : route_.headers) {
    head.Set(name, value);
    const std::string last_word = value.substr(value.rfind(' ') + 1);
    if (last_word.size() >= kMinMaskedHeaderBytes) mask.Add(last_word);
  }
  if (!route_.target.empty() && !route_.paths.empty() &&
      head.target.substr(0, head.target.find('?')) == route_.paths[0]) {
    head.target = route_.target;
    for (const std::string& part : PartsThatMayBeKeys(route_.target)) mask.Add(part);
  }
  RemoveHopFields(head);
  head.Set("Accept-Encoding", "identity");
  absl::StatusOr<HttpExchange> exchange = client->Start(std::move(head), body, {.stop = stop});
  if (!exchange.ok()) return unreachable(exchange.status());
  return exchange;
}

}  // namespace agentbox
