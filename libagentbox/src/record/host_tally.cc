#include "record/host_tally.h"

#include "net/host.h"

namespace agentbox {

HostUse& HostTally::UseOf(const std::string& host, uint16_t port) {
  const std::pair key(host, port);
  const bool listed = allowed_.size() < kMaxListedHosts || allowed_.contains(key);
  return allowed_[listed ? key : std::pair(Cat(kOtherHosts), uint16_t{0})];
}

void HostTally::Add(const EgressAllowed& event) {
  HostUse& use = UseOf(event.host, event.port);
  ++use.connections;
  use.connected = use.connected.value_or(0) + (event.via.text == "provider" ? 0 : 1);
}

void HostTally::Add(const EgressClosed& event) {
  HostUse& use = UseOf(event.host, event.port);
  use.sent += event.sent;
  use.received += event.received;
}

uint64_t HostTally::Add(const EgressFailed& event) {
  HostUse& use = UseOf(event.host, event.port);
  const uint64_t before = use.failed.value_or(0);
  const uint64_t failed = std::max(event.count, before + 1);
  const uint64_t connected = use.connected.value_or(0);
  use.connected = connected - std::min(connected, failed - before);
  return use.failed.emplace(failed);
}

uint64_t HostTally::Add(const EgressDenied& event) {
  std::tuple key(event.host, event.port, event.reason.value_or(Fixed()).text);
  if (denied_.size() >= kMaxListedHosts && !denied_.contains(key))
    key = {Cat(kOtherHosts), 0, "not_listed"};
  uint64_t& count = denied_[key];
  count = std::max(event.count, count + 1);
  return count;
}

void HostTally::Report(RunResult& result) const {
  for (const auto& [key, use] : allowed_) {
    result.allowed.push_back({key.first, key.second, use.connections, use.sent, use.received,
                              use.connected, use.failed.value_or(0)});
  }
  for (const auto& [key, count] : denied_) {
    const auto& [host, port, reason] = key;
    result.denied.push_back({host, port, reason, count, AllowPattern(host, port, reason)});
  }
}

std::string AllowPattern(const std::string& host, uint16_t port, std::string_view reason) {
  const absl::StatusOr<Hostname> name = Hostname::Parse(host);
  const bool unlisted = reason == "not_allowed" || reason == "not_approved";
  if (!name.ok() || (!unlisted && reason != "unknown_protocol")) return "";
  const bool usual = unlisted && (port == 0 || port == 80 || port == 443);
  return usual ? name->str() : Cat(name->str(), ':', port);
}

}  // namespace agentbox
