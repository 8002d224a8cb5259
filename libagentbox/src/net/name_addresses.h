#pragma once

// The addresses that stand for names inside a box, all on its own loopback interface. Agents refuse
// to fetch from every private and reserved range, so this is a public one that hosts no services.
// The box helper includes this header, so it stands alone.

#include <cstdint>

namespace agentbox {

inline constexpr uint32_t kNameNetwork = 0x0b400000;  // 11.64.0.0
inline constexpr uint32_t kNameMask = 0xffff0000;

}  // namespace agentbox
