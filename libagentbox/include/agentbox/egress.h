#pragma once

// What a box may reach, and what it tried to. Plain values.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace agentbox {

// Empty means that nothing is reachable.
struct EgressPolicy {
  // "example.org", "*.example.org" (names below it) or ".example.org" (both), on ports 80 and 443.
  // "example.org:22" grants that port alone, and any protocol on it.
  std::vector<std::string> allow = {};
  // Names that exist only in the box, each leading to one "address" or "address:port".
  std::map<std::string, std::string> hosts = {};
  // Ports of the host's loopback that appear on the box's.
  std::vector<uint16_t> forward = {};
  // Ports of the box's loopback that appear on the host's.
  std::vector<uint16_t> publish = {};
  // Allowed names that may resolve to a private range, as a company's mirror does.
  std::vector<std::string> private_names = {};
};

struct EgressDecision {
  std::string host;
  uint16_t port = 0;  // 0 for a DNS query.
  std::string via;    // "proxy", "direct", "dns", "forward" or "publish".
  bool allowed = false;
  // For a denial: "not_allowed", "address_literal", "inward_address", "name_mismatch",
  // "unknown_protocol" or "malformed". "approved" if only the host's callback allowed it.
  std::string reason;
  std::string detail;  // The reason in words.
};

// One connection, once it has closed.
struct EgressTraffic {
  std::string host;
  uint16_t port = 0;
  uint64_t sent = 0;  // Bytes out of the box.
  uint64_t received = 0;
};

}  // namespace agentbox
