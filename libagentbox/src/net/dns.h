#pragma once

// As much of DNS as a resolver that forwards nothing needs.

#include "base/common.h"

namespace agentbox {

class DnsQuery {
 public:
  // Nothing unless `packet` is a standard query with one question.
  static std::optional<DnsQuery> Parse(std::string_view packet);

  // Dotted. A dot inside a label is written "\.", which no host name holds.
  const std::string& name() const { return name_; }

  // Gives `address` if an IPv4 address was asked for, and otherwise says there is no such record.
  std::string Answer(uint32_t address) const;
  std::string NoSuchName() const;

 private:
  DnsQuery() = default;
  std::string Reply(char code, char answers) const;

  std::string packet_;  // Up to the end of the question.
  std::string name_;
  bool wants_address_ = false;
};

}  // namespace agentbox
