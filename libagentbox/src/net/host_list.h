#pragma once

#include "net/address.h"
#include "net/host.h"

namespace agentbox {

// The places that a policy admits: patterns of names, and addresses such as "127.0.0.1:5432". An
// address without a port stands for all its ports.
class HostList {
 public:
  static absl::StatusOr<HostList> Parse(const Strings& entries);
  static absl::Status CheckEntry(std::string_view entry) { return Parse({Cat(entry)}).status(); }

  // `host` is a name or an address. Port 0 asks for all ports of an address.
  bool Admits(std::string_view host, uint16_t port) const;
  // The same for "host:port", as the target of a pin is written.
  bool Admits(std::string_view authority) const;
  // The parts of what `wanted` admits that this list admits too.
  std::vector<HostPattern> Narrow(const HostPattern& wanted) const;
  bool Covers(const HostPattern& wanted) const;

  const std::vector<HostPattern>& names() const { return names_; }

 private:
  std::vector<HostPattern> names_;
  std::vector<Endpoint> addresses_;
};

}  // namespace agentbox
