#pragma once

#include <cstdint>
#include <optional>

namespace agentbox {

// Tokens that a model was given and gave. What is not known is empty, not 0.
struct Usage {
  std::optional<uint64_t> input = {};  // Includes `cached` and `cache_write`.
  std::optional<uint64_t> cached = {};
  std::optional<uint64_t> cache_write = {};
  std::optional<uint64_t> output = {};  // Includes `reasoning`.
  std::optional<uint64_t> reasoning = {};
  std::optional<double> cost_usd = {};
};

}  // namespace agentbox
