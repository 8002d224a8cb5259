#pragma once

// What a box may reach, and what it tried to. Plain values.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agentbox/usage.h"

namespace agentbox {

// A key that never enters the box. Plain HTTP requests to a port of the box's loopback go on to one
// server with the key added, and the box cannot reach that server in any other way.
struct BrokerRoute {
  enum class Signing {
    kNone,
    kAws,     // The key is JSON, as a credential_process prints it. It signs for Bedrock.
    kGoogle,  // The key is the JSON of application default credentials, and is traded for tokens.
  };

  uint16_t port = 0;
  // Its path does not count. It must be https://, unless the host is this machine or is pinned.
  std::string url = {};
  // Empty admits all. "*" stands for any part of one name, and a final "/**" for all below.
  std::vector<std::string> paths = {};
  std::string header = "Authorization";
  std::string prefix = "Bearer ";
  std::string key = {};
  bool metered = false;  // It is a model's API, whose replies give token usage.
  std::map<std::string, std::string> headers = {};  // Added too, and kept out of the box.
  // In place of `key`: a program of the host that prints one. It is asked again after two minutes.
  std::vector<std::string> key_command = {};
  Signing signing = Signing::kNone;
  std::string region = {};  // For kAws.
  // It is a package mirror at `url`, whose path then counts. The box reaches it by that very URL,
  // and may only download. `port` may be 0, or shared with other mirrors on the same server.
  bool mirror = false;
  // If set, a request for the first of `paths` goes to this path and query instead, which may hold
  // a key. The server's host is then not kept from the box.
  std::string target = {};
};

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
  std::vector<BrokerRoute> brokers = {};
  // Tools that a model's provider may run although they can reach any host, such as "web_search".
  std::vector<std::string> provider_tools = {};
  // Names that no grant, pin or approval opens. Without a port, an entry covers every port.
  std::vector<std::string> deny = {};
  // If it is set, only these names can be approved.
  std::optional<std::vector<std::string>> approvable = {};
};

struct EgressDecision {
  std::string host;
  uint16_t port = 0;  // 0 for a DNS query.
  std::string via;    // "proxy", "direct", "dns", "forward", "publish", "broker" or "provider".
  bool allowed = false;
  // For a denial: "not_allowed", "not_approved", "denied", "address_literal", "inward_address",
  // "name_mismatch", "unknown_protocol", "brokered", "path_not_listed" or "malformed". "approved"
  // if only the host's callback allowed it.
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

// Tokens that a metered route saw being spent. All are empty if a reply did not say.
struct ModelCall {
  std::string model = {};
  Usage usage = {};
  // Not 0 if the reply was cut off before its last figures: a guess at the tokens that are missing
  // from `usage`, from the sizes of the request and the reply. It counts against a budget.
  uint64_t guessed = 0;
};

// A tool that runs at a model's provider, and so outside the box.
struct ProviderToolUse {
  std::string tool = {};    // Such as "web_search", "web_fetch" or "mcp".
  bool withheld = false;    // It was taken out of a request. Otherwise a reply shows its use.
  std::string detail = {};  // The query, the URL or the call; or why it was withheld.
};

}  // namespace agentbox
