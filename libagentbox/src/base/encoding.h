#pragma once

#include "base/common.h"

namespace agentbox {

std::string ToHex(std::string_view bytes);
// Accepts either case.
std::optional<std::string> FromHex(std::string_view text);
bool IsLowerHex(std::string_view text, size_t digits);

std::string ToBase64(std::string_view bytes);
// Accepts the standard and the URL-safe alphabet, padded or not. Refuses spare bits that are set,
// so that no two texts of one alphabet give the same bytes.
std::optional<std::string> FromBase64(std::string_view text);

// Bitcoin's alphabet. Quadratic, so only for keys and signatures.
std::string ToBase58(std::string_view bytes);
std::optional<std::string> FromBase58(std::string_view text);

// Escapes all but letters, digits and the characters of `kept`.
std::string PercentEncode(std::string_view bytes, std::string_view kept, bool upper = true);
std::string PercentDecode(std::string_view text);

// BIP-173, without its limit of 90 characters, as NIP-19 uses it.
struct Bech32 {
  std::string prefix;  // Lower case.
  std::string groups;  // Five bits in each byte.

  static Bech32 FromBytes(std::string_view prefix, std::string_view bytes);
  static std::optional<Bech32> Parse(std::string_view text);
  // Nothing if the groups do not make whole bytes.
  std::optional<std::string> Bytes() const;
  // With `m`, the checksum is BIP-350's.
  std::string ToString(bool m = false) const;
};

}  // namespace agentbox
