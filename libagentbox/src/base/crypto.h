#pragma once

#include <cstddef>

#include "base/common.h"

namespace agentbox {

using Hash = std::array<uint8_t, 32>;

template <size_t N>
std::string_view AsBytes(const std::array<uint8_t, N>& array) {
  return {reinterpret_cast<const char*>(array.data()), N};
}

inline const uint8_t* AsUnsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

// Nothing unless `bytes` is exactly 32 long.
std::optional<Hash> ToHash(std::string_view bytes);

class Sha256 {
 public:
  Sha256();
  Sha256& Update(std::string_view bytes);
  Hash Finish();
  std::string FinishHex();

  static Hash Of(std::string_view bytes) { return Sha256().Update(bytes).Finish(); }

 private:
  // Room for OpenSSL's context, whose header stays out of this one.
  alignas(8) std::array<std::byte, 112> context_;
};

inline std::string Sha256Hex(std::string_view bytes) { return Sha256().Update(bytes).FinishHex(); }

absl::StatusOr<std::string> RandomBytes(size_t size);
// That many random bytes, in hex.
absl::StatusOr<std::string> RandomHex(size_t bytes);

// Overwrites secret bytes in a way that the optimiser cannot drop.
void Wipe(void* bytes, size_t size);
inline void Wipe(std::string& text) { Wipe(text.data(), text.size()); }

}  // namespace agentbox
