#pragma once

// Host names, parsed once into types that policy and resolver cannot read differently.

#include "base/common.h"

namespace agentbox {

// A DNS name in lower case, without a final dot. Never an address in any notation.
class Hostname {
 public:
  static absl::StatusOr<Hostname> Parse(std::string_view text);
  const std::string& str() const { return name_; }
  bool operator==(const Hostname& other) const = default;

 private:
  explicit Hostname(std::string name) : name_(std::move(name)) {}
  std::string name_;
};

// "host", "host:port" or "[address]:port", split but not otherwise checked.
struct Authority {
  static absl::StatusOr<Authority> Parse(std::string_view text);

  std::string host;
  std::optional<uint16_t> port;
};

// Whether a resolver could take `host` for an address, as it does "10.1" and "0x7f000001".
bool LooksLikeAddress(std::string_view host);

inline bool IsWebPort(uint16_t port) { return port == 80 || port == 443; }

// "localhost", or one of the usual spellings of its address.
bool IsLocalhost(std::string_view host);

// One entry of an allow list.
class HostPattern {
 public:
  // Forgives case and space around.
  static absl::StatusOr<HostPattern> Parse(std::string_view text);

  bool MatchesName(const Hostname& host) const;
  // Port 0 asks whether any port matches.
  bool Matches(const Hostname& host, uint16_t port) const;
  // What both admit; nothing if there is no such name and port.
  std::optional<HostPattern> Intersect(const HostPattern& other) const;
  // Whether this, as an entry of a deny list, rules out all that `other` admits.
  bool Excludes(const HostPattern& other) const;
  bool operator==(const HostPattern& other) const = default;
  // Nothing means 80 and 443.
  std::optional<uint16_t> port() const { return port_; }
  std::string ToString() const;

 private:
  HostPattern(Hostname base, bool itself, bool below, std::optional<uint16_t> port)
      : base_(std::move(base)), itself_(itself), below_(below), port_(port) {}

  Hostname base_;
  bool itself_;
  bool below_;
  std::optional<uint16_t> port_;
};

// scheme://[userinfo@]authority[/rest]
struct Url {
  static absl::StatusOr<Url> Parse(std::string_view text);

  uint16_t port() const { return authority.port.value_or(scheme == "https" ? 443 : 80); }
  // Without the userinfo.
  std::string Origin() const;

  std::string scheme;    // Lower case.
  std::string userinfo;  // Percent-decoded.
  Authority authority;
  std::string path;  // With the query; at least "/".
};

}  // namespace agentbox
