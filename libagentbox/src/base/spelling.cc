#include "base/spelling.h"

#include "agentbox/text.h"

namespace agentbox {
namespace {

std::string LettersOf(std::string_view name) {
  std::string letters = Lower(name.substr(0, 64));
  std::erase_if(letters, [](char c) { return c == '-' || c == '_'; });
  return letters;
}

size_t CountSlips(std::string_view written, std::string_view meant) {
  const std::string a = LettersOf(written);
  const std::string b = LettersOf(meant);
  // Between the first i letters of one and the first j of the other.
  std::vector slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      slips[i][j] = i == 0 || j == 0
                        ? i + j
                        : std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1,
                                    slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::string Nearest(std::string_view word, const Strings& names) {
  const auto best = std::ranges::min_element(names, {}, std::bind_front(CountSlips, word));
  return best == names.end() ? std::string() : *best;
}

bool IsSlipFor(std::string_view written, std::string_view meant) {
  return CountSlips(written, meant) <= 1 &&
         std::ranges::none_of(written, [meant](char c) { return IsDigit(c) && !Has(meant, c); });
}

std::string LikelyMeant(std::string_view word, const Strings& names) {
  const std::string start = LettersOf(word);
  for (const std::string& name : names) {
    if (start.size() >= 3 && LettersOf(name).starts_with(start)) return name;
  }
  const std::string nearest = Nearest(word, names);
  return 3 * CountSlips(word, nearest) <= start.size() + 1 ? nearest : "";
}

}  // namespace agentbox
