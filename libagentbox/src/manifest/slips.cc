#include "manifest/slips.h"

#include <algorithm>
#include <string>

#include "base/strings.h"

namespace agentbox {
namespace {

std::string LettersOf(std::string_view name) {
  std::string letters = Lower(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters;
}

}  // namespace

bool IsSlipFor(std::string_view written, std::string_view meant) {
  std::string one = LettersOf(written);
  std::string other = LettersOf(meant);
  const auto drop_common_start = [&] {
    const auto [mine, theirs] = std::ranges::mismatch(one, other);
    one.erase(one.begin(), mine);
    other.erase(other.begin(), theirs);
  };
  drop_common_start();
  std::ranges::reverse(one);
  std::ranges::reverse(other);
  drop_common_start();
  if (std::ranges::any_of(one, IsDigit)) return false;
  return (one.size() <= 1 && other.size() <= 1) ||
         (one.size() == 2 && std::ranges::is_permutation(one, other));
}

}  // namespace agentbox
