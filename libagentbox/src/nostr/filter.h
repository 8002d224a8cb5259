#pragma once

#include <set>

#include "nostr/event.h"

namespace agentbox {

// One of NIP-01's filters. A condition that is there but empty matches nothing.
struct Filter {
  using Words = std::set<std::string, std::less<>>;

  static constexpr size_t kUsualLimit = 500;
  static constexpr size_t kMaxLimit = 5000;

  static absl::StatusOr<Filter> From(const Json& json);
  bool Matches(const NostrEvent& event) const;

  std::optional<Words> ids = {};
  std::optional<Words> authors = {};
  std::optional<std::set<uint64_t>> kinds = {};
  std::map<char, Words> tags = {};
  uint64_t since = 0;
  uint64_t until = UINT64_MAX;
  size_t limit = kUsualLimit;
};

}  // namespace agentbox
