#include "base/encoding.h"

#include <absl/strings/escaping.h>

namespace agentbox {
namespace {

constexpr std::string_view kBase58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

// A big-endian number in another base, with as many zeros before it.
std::string Rebase(std::string_view digits, unsigned from, unsigned to) {
  std::string reversed;
  for (const char digit : digits) {
    unsigned carry = static_cast<uint8_t>(digit);
    for (char& place : reversed) {
      carry += static_cast<uint8_t>(place) * from;
      place = static_cast<char>(carry % to);
      carry /= to;
    }
    for (; carry > 0; carry /= to) reversed += static_cast<char>(carry % to);
  }
  reversed.append(std::min(digits.find_first_not_of('\0'), digits.size()), '\0');
  return {reversed.rbegin(), reversed.rend()};
}

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr std::string_view kBech32Digits = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
constexpr size_t kChecksumGroups = 6;

// Repacks `from`-bit groups as `to`-bit groups. Without `pad`, spare bits must be few and zero.
std::optional<std::string> Regroup(std::string_view groups, unsigned from, unsigned to, bool pad) {
  std::string out;
  out.reserve((groups.size() * from / to) + 1);
  uint32_t held = 0;
  unsigned bits = 0;
  for (const char group : groups) {
    held = (held << from) | static_cast<uint8_t>(group);
    for (bits += from; bits >= to; held &= (1U << bits) - 1) {
      bits -= to;
      out.push_back(static_cast<char>(held >> bits));
    }
  }
  if (pad && bits > 0) out.push_back(static_cast<char>(held << (to - bits)));
  if (!pad && (bits >= from || held != 0)) return std::nullopt;
  return out;
}

uint32_t Bech32Residue(std::string_view prefix, std::string_view groups) {
  constexpr std::array<uint32_t, 5> kGenerator = {0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                                  0x2a1462b3};
  uint32_t residue = 1;
  const auto feed = [&](uint32_t value) {
    const uint32_t top = residue >> 25;
    residue = ((residue & 0x1ffffff) << 5) ^ value;
    for (size_t bit = 0; bit < kGenerator.size(); ++bit) {
      if (((top >> bit) & 1) != 0) residue ^= kGenerator[bit];
    }
  };
  for (const char c : prefix) feed(static_cast<uint8_t>(c) >> 5U);
  feed(0);
  for (const char c : prefix) feed(static_cast<uint8_t>(c) & 31U);
  for (const char group : groups) feed(static_cast<uint8_t>(group));
  return residue;
}

}  // namespace

std::string ToHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::optional<std::string> FromHex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes(text.size() / 2, '\0');
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t digit =
        kHexDigits.find(IsUpper(text[i]) ? static_cast<char>(text[i] | ' ') : text[i]);
    if (digit == std::string_view::npos) return std::nullopt;
    bytes[i / 2] = static_cast<char>((static_cast<size_t>(bytes[i / 2]) << 4U) | digit);
  }
  return bytes;
}

bool IsLowerHex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of(kHexDigits) == std::string_view::npos;
}

std::string ToBase64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> FromBase64(std::string_view text) {
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  if (!standard.ends_with('=')) standard.append((4 - (standard.size() % 4)) % 4, '=');
  std::string bytes;
  if (!absl::Base64Unescape(standard, &bytes) || ToBase64(bytes) != standard) return std::nullopt;
  return bytes;
}

Bech32 Bech32::FromBytes(std::string_view prefix, std::string_view bytes) {
  return {.prefix = std::string(prefix), .groups = Regroup(bytes, 8, 5, /*pad=*/true).value_or("")};
}

std::optional<Bech32> Bech32::Parse(std::string_view text) {
  const size_t separator = text.rfind('1');
  if (separator == std::string_view::npos || separator == 0 ||
      text.size() - separator <= kChecksumGroups ||
      std::ranges::any_of(text, [](char c) { return c < '!' || c > '~'; }) ||
      (std::ranges::any_of(text, IsLower) && std::ranges::any_of(text, IsUpper))) {
    return std::nullopt;
  }
  Bech32 parsed{.prefix = Lower(text.substr(0, separator)),
                .groups = Lower(text.substr(separator + 1))};
  for (char& group : parsed.groups) {
    const size_t digit = kBech32Digits.find(group);
    if (digit == std::string_view::npos) return std::nullopt;
    group = static_cast<char>(digit);
  }
  if (Bech32Residue(parsed.prefix, parsed.groups) != 1) return std::nullopt;
  parsed.groups.resize(parsed.groups.size() - kChecksumGroups);
  return parsed;
}

std::optional<std::string> Bech32::Bytes() const { return Regroup(groups, 5, 8, /*pad=*/false); }

std::string Bech32::ToString(bool m) const {
  const uint32_t checksum =
      Bech32Residue(prefix, groups + std::string(kChecksumGroups, '\0')) ^ (m ? 0x2bc830a3 : 1);
  std::string text = prefix + '1';
  for (const char group : groups) text += kBech32Digits[static_cast<uint8_t>(group)];
  for (size_t i = kChecksumGroups; i-- > 0;) text += kBech32Digits[(checksum >> (5 * i)) & 31];
  return text;
}

std::string ToBase58(std::string_view bytes) {
  std::string text = Rebase(bytes, 256, 58);
  for (char& digit : text) digit = kBase58[static_cast<uint8_t>(digit)];
  return text;
}

std::optional<std::string> FromBase58(std::string_view text) {
  if (text.find_first_not_of(kBase58) != std::string_view::npos) return std::nullopt;
  std::string digits(text);
  for (char& digit : digits) digit = static_cast<char>(kBase58.find(digit));
  return Rebase(digits, 58, 256);
}

std::string PercentEncode(std::string_view bytes, std::string_view kept, bool upper) {
  const std::string_view digits = upper ? "0123456789ABCDEF" : "0123456789abcdef";
  std::string out;
  for (const char c : bytes) {
    const size_t byte = static_cast<uint8_t>(c);
    out += IsWord({&c, 1}, kept) ? Cat(c) : Cat('%', digits[byte >> 4], digits[byte & 15]);
  }
  return out;
}

std::string PercentDecode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string byte = text[0] == '%' ? FromHex(text.substr(1, 2)).value_or("") : "";
    out += byte.empty() ? text[0] : byte[0];
    text.remove_prefix(byte.empty() ? 1 : 3);
  }
  return out;
}

}  // namespace agentbox
