#include "base/unicode.h"

#include <array>
#include <utility>

namespace agentbox {
namespace {

constexpr char32_t kReplacement = 0xfffd;

bool IsContinuation(char c) { return (static_cast<uint8_t>(c) & 0xc0U) == 0x80; }
bool IsSurrogate(char32_t value) { return value >= 0xd800 && value <= 0xdfff; }

}  // namespace

Rune DecodeRune(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {.value = lead, .size = 1};
  if (lead < 0xc2 || lead > 0xf4) return {};
  const size_t size = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (text.size() < size) return {};
  char32_t value = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i) {
    if (!IsContinuation(text[i])) return {};
    value = (value << 6) | (static_cast<uint8_t>(text[i]) & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  if (value < kSmallest[size] || value > 0x10ffff || IsSurrogate(value)) return {};
  return {.value = value, .size = size};
}

void AppendRune(std::string& out, char32_t value) {
  if (value < 0x80) {
    out.push_back(static_cast<char>(value));
    return;
  }
  unsigned tail = 1U + (value >= 0x800 ? 1U : 0U) + (value >= 0x10000 ? 1U : 0U);
  out.push_back(static_cast<char>((0xff80U >> tail) | (value >> (6 * tail))));
  while (tail-- > 0) out.push_back(static_cast<char>(0x80U | ((value >> (6 * tail)) & 0x3fU)));
}

bool IsUtf8(std::string_view text) {
  uint8_t seen = 0;
  for (const char c : text) seen |= static_cast<uint8_t>(c);
  if (seen < 0x80) return true;
  while (!text.empty()) {
    const size_t size = DecodeRune(text).size;
    if (size == 0) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string_view TruncateUtf8(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  for (size_t back = 0; back < 4 && back <= max_bytes; ++back) {
    if (!IsContinuation(text[max_bytes - back])) return text.substr(0, max_bytes - back);
  }
  return text.substr(0, max_bytes);
}

bool TextDecoder::DetectEncoding() {
  constexpr std::array<std::pair<std::string_view, Encoding>, 3> kMarks = {{
      {"\xef\xbb\xbf", Encoding::kBytes},
      {"\xff\xfe", Encoding::kUtf16Little},
      {"\xfe\xff", Encoding::kUtf16Big},
  }};
  for (const auto& [mark, encoding] : kMarks) {
    if (held_.starts_with(mark)) {
      held_.erase(0, mark.size());
      encoding_ = encoding;
      return true;
    }
    if (mark.starts_with(held_)) return false;
  }
  encoding_ = Encoding::kBytes;
  return true;
}

std::string TextDecoder::DecodeUtf16() {
  const size_t high = encoding_ == Encoding::kUtf16Little ? 1 : 0;
  const auto unit = [&](size_t at) -> char32_t {
    return (char32_t{static_cast<uint8_t>(held_[at + high])} << 8) |
           static_cast<uint8_t>(held_[at + 1 - high]);
  };
  std::string out;
  size_t at = 0;
  for (; at + 2 <= held_.size(); at += 2) {
    char32_t value = unit(at);
    if (value >= 0xd800 && value < 0xdc00) {
      if (at + 4 > held_.size()) break;
      if (const char32_t low = unit(at + 2); low >= 0xdc00 && low <= 0xdfff) {
        value = 0x10000 + ((value - 0xd800) << 10) + (low - 0xdc00);
        at += 2;
      }
    }
    AppendRune(out, IsSurrogate(value) ? kReplacement : value);
  }
  held_.erase(0, at);
  return out;
}

std::string TextDecoder::Feed(std::string_view bytes) {
  held_ += bytes;
  if (encoding_ == Encoding::kUnknown && !DetectEncoding()) return "";
  return encoding_ == Encoding::kBytes ? std::exchange(held_, {}) : DecodeUtf16();
}

std::string TextDecoder::Finish() {
  std::string rest = std::exchange(held_, {});
  if (encoding_ == Encoding::kUnknown || rest.empty()) return rest;
  rest.clear();
  AppendRune(rest, kReplacement);
  return rest;
}

std::string DecodeText(std::string_view bytes) {
  TextDecoder decoder;
  std::string text = decoder.Feed(bytes);
  text += decoder.Finish();
  return text;
}

}  // namespace agentbox
