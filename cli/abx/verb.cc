#include "verb.h"

#include <charconv>

#include "console.h"

namespace abx {

absl::StatusOr<uint64_t> NumberOption(const Arguments& arguments, const std::string& key,
                                      uint64_t otherwise) {
  const std::string text = arguments.Get(key, Text(otherwise));
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), otherwise);
  if (error == std::errc() && end == text.data() + text.size()) return otherwise;
  return absl::InvalidArgumentError(Text("--", key, " takes a whole number"));
}

absl::Status RefuseEmpty(const Arguments& arguments, const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (arguments.Has(key) && arguments.Get(key).empty())
      return absl::InvalidArgumentError(Text("--", key, " is empty"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<uint64_t>> StepOption(const Arguments& arguments,
                                                   const std::string& key) {
  if (!arguments.Has(key)) return std::nullopt;
  const absl::StatusOr<uint64_t> step = NumberOption(arguments, key, 0);
  if (step.ok()) return *step;
  return absl::InvalidArgumentError("--" + key +
                                    " takes the number of a step, as `abx log` shows it");
}

std::optional<std::vector<uint64_t>> ParseNumbers(std::string_view text) {
  std::vector<uint64_t> numbers;
  for (const char* at = text.begin();; ++at) {
    while (at != text.end() && *at == ' ') ++at;
    const auto [end, error] = std::from_chars(at, text.end(), numbers.emplace_back());
    if (error != std::errc() || (end != text.end() && *end != ',')) return std::nullopt;
    if (end == text.end()) return numbers;
    at = end;
  }
}

}  // namespace abx
