#include "net/host.h"

#include "base/encoding.h"

namespace agentbox {
namespace {

constexpr size_t kMaxNameBytes = 253;
constexpr size_t kMaxLabelBytes = 63;

}  // namespace

bool LooksLikeAddress(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string last = Lower(host.substr(host.rfind('.') + 1));
  const bool hex =
      last.starts_with("0x") && last.find_first_not_of("0123456789abcdef", 2) == std::string::npos;
  return Contains(host, ":") || hex || (!last.empty() && std::ranges::all_of(last, IsDigit));
}

absl::StatusOr<Hostname> Hostname::Parse(std::string_view text) {
  const std::string_view shown = text.substr(0, kMaxNameBytes);
  if (LooksLikeAddress(text)) {
    return Invalid("'", shown, "' is an address, not a name; give it a name under [egress.hosts]");
  }
  if (text.ends_with('.')) text.remove_suffix(1);
  const auto valid = [](std::string_view label) {
    return label.size() <= kMaxLabelBytes && IsWord(label, "-_") && !label.starts_with('-');
  };
  if (text.size() > kMaxNameBytes || !std::ranges::all_of(Split(text, '.'), valid)) {
    return Invalid("'", shown, "' is not a host name; use ASCII letters, digits, hyphens and dots");
  }
  return Hostname(Lower(text));
}

absl::StatusOr<Authority> Authority::Parse(std::string_view text) {
  const bool bracketed = text.starts_with('[') && Contains(text, "]");
  const size_t end = bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  Authority authority{
      .host = std::string(bracketed ? text.substr(1, end - 2) : text.substr(0, end)),
      .port = std::nullopt};
  std::string_view rest = text.substr(end);
  if (rest.empty()) return authority;
  const uint64_t port = Consume(rest, ":") ? ParseUint(rest).value_or(0) : 0;
  if (port == 0 || port > UINT16_MAX) {
    return Invalid("'", text.substr(0, kMaxNameBytes), "' does not end in a port from 1 to 65535");
  }
  authority.port = static_cast<uint16_t>(port);
  return authority;
}

absl::StatusOr<HostPattern> HostPattern::Parse(std::string_view text) {
  text = Trim(text);
  if (const absl::StatusOr<Url> url = Url::Parse(text); url.ok()) {
    return Invalid("give a host, not a URL: '", url->authority.host, "'");
  }
  if (text == "*") return Invalid("'*' would allow every host; name each, or use *.example.org");
  const bool below_only = Consume(text, "*.");
  const bool below = below_only || Consume(text, ".");
  ABX_LET(const Authority authority, Authority::Parse(text));
  ABX_LET(Hostname base, Hostname::Parse(authority.host));
  return HostPattern(std::move(base), !below_only, below, authority.port);
}

bool HostPattern::MatchesName(const Hostname& host) const {
  return host == base_ ? itself_ : below_ && host.str().ends_with("." + base_.str());
}

bool HostPattern::Matches(const Hostname& host, uint16_t port) const {
  return MatchesName(host) && (port == 0 || (port_ ? port_ == port : IsWebPort(port)));
}

std::optional<HostPattern> HostPattern::Intersect(const HostPattern& other) const {
  const std::optional<uint16_t> port = port_ ? port_ : other.port_;
  if (port_ != other.port_ && ((port_ && other.port_) || !IsWebPort(port.value_or(0))))
    return std::nullopt;
  HostPattern both(base_, itself_ && other.itself_, below_ && other.below_, port);
  if (base_ != other.base_) {
    if (!MatchesName(other.base_) && !other.MatchesName(base_)) return std::nullopt;
    both = MatchesName(other.base_) ? other : *this;
    both.port_ = port;
  }
  return both.itself_ || both.below_ ? std::optional(both) : std::nullopt;
}

bool HostPattern::Excludes(const HostPattern& other) const {
  return HostPattern(base_, itself_, below_, port_ ? port_ : other.port_).Intersect(other) == other;
}

std::string HostPattern::ToString() const {
  return Cat(itself_ ? "" : "*", below_ ? "." : "", base_.str(), port_ ? Cat(':', *port_) : "");
}

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos || !IsWord(text.substr(0, scheme_end), "+-.")) {
    return Invalid("not a URL; the form is scheme://host/path");
  }
  Url url;
  url.scheme = Lower(text.substr(0, scheme_end));
  text.remove_prefix(scheme_end + 3);
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  const std::string_view rest = text.substr(authority.size());
  url.path = Cat(rest.starts_with('/') ? "" : "/", rest);
  if (const size_t at = authority.rfind('@'); at != std::string_view::npos) {
    url.userinfo = PercentDecode(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }
  absl::StatusOr<Authority> parsed = Authority::Parse(authority);
  // Not quoted: a mistyped URL may have a password where the port should be.
  if (!parsed.ok() || parsed->host.empty()) return Invalid("the URL's host or port is not valid");
  url.authority = *std::move(parsed);
  return url;
}

bool IsLocalhost(std::string_view host) {
  return Lower(host) == "localhost" || host == "127.0.0.1" || host == "::1";
}

std::string Url::Origin() const {
  const std::string& host = authority.host;
  return Cat(scheme, "://", Contains(host, ":") ? Cat('[', host, ']') : host,
             authority.port ? Cat(':', *authority.port) : "");
}

}  // namespace agentbox
