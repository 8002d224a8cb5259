#pragma once

#include "net/link.h"

namespace agentbox {

// Lets this process answer for some hosts, to a client that trusts `certificate`. The authority's
// key is gone once it has signed for them, and the server's key never leaves memory.
struct LocalAuthority {
  // Each host is a DNS name or an address.
  static absl::StatusOr<LocalAuthority> For(const Strings& hosts);

  std::string certificate;  // In PEM.
  std::shared_ptr<ssl_ctx_st> server;
};

}  // namespace agentbox
