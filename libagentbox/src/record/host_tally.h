#pragma once

#include "record/events.h"

namespace agentbox {

inline constexpr size_t kMaxListedHosts = 200;
inline constexpr std::string_view kOtherHosts = "(others)";

// Adds up what the gate let through and refused, for a summary. One thread at a time.
class HostTally {
 public:
  void Add(const EgressAllowed& event);
  void Add(const EgressClosed& event);
  // These two take an event's own count if it has one, and return the count so far.
  uint64_t Add(const EgressFailed& event);
  uint64_t Add(const EgressDenied& event);

  void Report(RunResult& result) const;

 private:
  HostUse& UseOf(const std::string& host, uint16_t port);

  std::map<std::pair<std::string, uint16_t>, HostUse> allowed_;
  std::map<std::tuple<std::string, uint16_t, std::string>, uint64_t> denied_;
};

// What to give `abx allow` for a denial; empty if that would not help.
std::string AllowPattern(const std::string& host, uint16_t port, std::string_view reason);

}  // namespace agentbox
