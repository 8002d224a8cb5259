#include "privacy/checks.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace agentbox {
namespace {

// Splits at punctuation and case changes, so that "monkey" and "tokenizer" stay whole words.
std::vector<std::string> Words(std::string_view name) {
  std::vector<std::string> words;
  for (size_t i = 0; i < name.size(); ++i) {
    if (!IsAlnum(name[i])) continue;
    if (i == 0 || !IsAlnum(name[i - 1]) || (IsUpper(name[i]) && IsLower(name[i - 1]))) {
      words.emplace_back();
    }
    words.back() += Lower(name.substr(i, 1));
  }
  return words;
}

bool LooksRandom(Candidate& candidate) {
  const std::string_view body = candidate.value.substr(candidate.value.size() / 4);
  return std::ranges::any_of(body, IsDigit) ||
         (std::ranges::any_of(body, IsLower) && std::ranges::any_of(body, IsUpper));
}

bool CheckLiteral(Candidate& candidate) { return IsLiteral(candidate.value); }

bool CheckAssignment(Candidate& candidate) {
  return IsSecretName(candidate.name) && IsLiteral(candidate.value) &&
         std::ranges::any_of(candidate.value, IsDigit);
}

}  // namespace

bool IsSecretName(std::string_view name) {
  constexpr std::array kAlone = {"password", "passwd", "passphrase", "secret", "token", "apikey"};
  constexpr std::array kBeforeKey = {"api", "access", "private", "secret", "signing", "encryption"};
  const std::vector<std::string> words = Words(name);
  if (words.empty()) return false;
  return Has(kAlone, words.back()) ||
         (words.size() > 1 && words.back() == "key" && Has(kBeforeKey, words[words.size() - 2]));
}

bool IsLiteral(std::string_view value) {
  return !value.empty() && !Contains("$<[{%", value.substr(0, 1)) &&
         value.find_first_not_of("xX*.") != std::string_view::npos;
}

Check FindCheck(std::string_view name) {
  if (name == "random") return LooksRandom;
  if (name == "literal") return CheckLiteral;
  if (name == "assignment") return CheckAssignment;
  return nullptr;
}

}  // namespace agentbox
