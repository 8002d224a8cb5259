#include "net/host_list.h"

namespace agentbox {
namespace {

std::optional<Endpoint> AddressNamed(std::string_view host, uint16_t port) {
  return IsLocalhost(host) ? Endpoint::Loopback(port) : Endpoint::Parse(host, port);
}

}  // namespace

absl::StatusOr<HostList> HostList::Parse(const Strings& entries) {
  HostList list;
  for (const std::string& entry : entries) {
    const Authority at = Authority::Parse(Trim(entry)).value_or(Authority());
    if (const std::optional<Endpoint> address = AddressNamed(at.host, at.port.value_or(0))) {
      list.addresses_.push_back(*address);
      continue;
    }
    ABX_LET(HostPattern pattern, HostPattern::Parse(entry));
    list.names_.push_back(std::move(pattern));
  }
  return list;
}

bool HostList::Admits(std::string_view host, uint16_t port) const {
  if (const std::optional<Endpoint> address = AddressNamed(host, port)) {
    return std::ranges::any_of(addresses_, [&](const Endpoint& listed) {
      return listed.SameAddress(*address) && (listed.port() == 0 || listed.port() == port);
    });
  }
  const absl::StatusOr<Hostname> name = Hostname::Parse(host);
  return name.ok() && std::ranges::any_of(names_, [&](const HostPattern& pattern) {
           return pattern.Matches(*name, port);
         });
}

bool HostList::Admits(std::string_view authority) const {
  const absl::StatusOr<Authority> at = Authority::Parse(Trim(authority));
  return at.ok() && Admits(at->host, at->port.value_or(0));
}

std::vector<HostPattern> HostList::Narrow(const HostPattern& wanted) const {
  std::vector<HostPattern> parts;
  for (const HostPattern& listed : names_) {
    const std::optional<HostPattern> part = listed.Intersect(wanted);
    if (part == wanted) return {wanted};
    if (part) parts.push_back(*part);
  }
  return parts;
}

bool HostList::Covers(const HostPattern& wanted) const { return Has(Narrow(wanted), wanted); }

}  // namespace agentbox
