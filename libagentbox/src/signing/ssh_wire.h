#pragma once

// SSH's encoding of strings and numbers (RFC 4251).

#include "base/common.h"

namespace agentbox {

inline constexpr std::string_view kSshEd25519 = "ssh-ed25519";
inline constexpr std::string_view kSshP256 = "ecdsa-sha2-nistp256";

inline std::string SshNumber(size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

inline std::string SshString(std::string_view bytes) { return Cat(SshNumber(bytes.size()), bytes); }

// Past the end, or where a length is too large, it reads what is left.
class SshReader {
 public:
  explicit SshReader(std::string_view bytes) : rest_(bytes) {}

  size_t Number() {
    size_t number = 0;
    for (const char byte : Take(4)) number = (number << 8) | static_cast<uint8_t>(byte);
    return number;
  }
  std::string_view String() { return Take(Number()); }
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

 private:
  std::string_view rest_;
};

}  // namespace agentbox
