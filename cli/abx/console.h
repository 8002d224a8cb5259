#pragma once

// Results go to standard output and everything else to standard error.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "verb.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define ABX_LET(target, ...) ABX_LET_AT(__LINE__, target, __VA_ARGS__)
#define ABX_LET_AT(line, ...) ABX_LET_NAMED(line, __VA_ARGS__)
#define ABX_LET_NAMED(line, target, ...)                \
  auto tried_##line = (__VA_ARGS__);                    \
  if (!tried_##line.ok()) return tried_##line.status(); \
  target = *std::move(tried_##line)
// NOLINTEND(bugprone-macro-parentheses)
#define ABX_TRY(...)                                                         \
  do {                                                                       \
    if (absl::Status checked = (__VA_ARGS__); !checked.ok()) return checked; \
  } while (false)

namespace abx {

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string out;
  const auto add = [&out]<typename T>(const T& part) {
    if constexpr (std::integral<T> && !std::same_as<T, char>) {
      out += std::to_string(part);
    } else if constexpr (requires { part.data(); }) {
      out.append(part.data(), part.size());
    } else {
      out += part;
    }
  };
  (add(parts), ...);
  return out;
}

std::string Joined(const std::vector<std::string>& parts, std::string_view separator);
// With at least one space after it.
std::string Padded(std::string_view text, size_t width);
// "1 file", "2 files".
std::string Counted(uint64_t count, std::string_view noun);
// Someone else's text as one harmless line of at most about `width` characters.
std::string OneLine(std::string_view text, size_t width = 500);
// Its lines, each harmless and marked, so that an agent's text cannot pass for ours.
std::string Quoted(std::string_view text);
// A JSON object from keys and values that are JSON already.
std::string JsonObject(std::initializer_list<std::pair<std::string_view, std::string>> members);
std::string JsonArray(const std::vector<std::string>& items);

enum class Style : uint8_t { kBold = 1, kFaint = 2, kBad = 31, kGood = 32, kWarn = 33 };

bool IsTerminal(int fd);
// Plain unless `fd` is a terminal and NO_COLOR is unset.
std::string Styled(int fd, Style style, std::string_view text);

absl::Status Write(int fd, std::string_view bytes);
// Writes someone else's bytes: unchanged to a file or pipe, and to a terminal with only colours
// left able to act.
absl::Status WriteForeign(int fd, std::string_view bytes);
bool IsBrokenPipe(const absl::Status& status);

// Writes to standard output and returns `status`.
Exit Print(std::string_view text, int status = kSuccess);
void Note(std::string_view text);
void Warn(std::string_view text);
// Prints an error and returns `status`.
int Fail(int status, std::string_view message);
int Fail(int status, const absl::Status& error);

}  // namespace abx
