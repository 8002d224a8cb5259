#include "slots/terms.h"

#include <utf8proc.h>

#include <ranges>

#include "base/json.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr size_t kMaxTermBytes = 64;
constexpr size_t kMaxQueryTerms = 64;
// Letters that Unicode does not take apart, and what people type for them.
constexpr std::u32string_view kUnsplit = U"æðøþđħıĸłŋœŧ";
constexpr std::string_view kTyped = "adotdhiklnot";

bool IsOfWord(int32_t c) {
  if (c < 0x80) return IsAlnum(static_cast<char>(c));
  const utf8proc_category_t category = utf8proc_category(c);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_MC) ||
         category == UTF8PROC_CATEGORY_ND;
}

// Chinese and Japanese have no spaces between words.
bool StandsAlone(int32_t c) { return (c >= 0x3040 && c < 0xa000) || (c >= 0x20000 && c < 0x40000); }

// Appends the letter without its case, accents or typographic form.
void AppendFolded(std::string& word, int32_t letter) {
  if (word.size() >= kMaxTermBytes) return;
  if (letter < 0x80)
    return word.push_back(static_cast<char>(letter >= 'A' && letter <= 'Z' ? letter + 32 : letter));
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): its values are flags.
  constexpr auto kFolding = static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPAT |
                                                           UTF8PROC_DECOMPOSE | UTF8PROC_IGNORE);
  std::array<int32_t, 18> parts{};  // Unicode's longest decomposition.
  const ssize_t count =
      utf8proc_decompose_char(letter, parts.data(), parts.size(), kFolding, nullptr);
  for (const int32_t part : parts | std::views::take(count)) {
    const bool accent = part >= 0x300 && part < 0x370;
    if (accent || !IsOfWord(part) || word.size() >= kMaxTermBytes) continue;
    const size_t unsplit = kUnsplit.find(static_cast<char32_t>(part));
    AppendRune(word, static_cast<char32_t>(unsplit < kTyped.size() ? kTyped[unsplit] : part));
  }
}

// Folds "caches" and "cache", "queries" and "query", "patches" and "patch" together.
void Singular(std::string& word) {
  if (word.size() > 3 && word.ends_with('s') && !word.ends_with("ss") && !word.ends_with("us"))
    word.pop_back();
  if (word.size() > 3 && word.ends_with("ie")) word.replace(word.size() - 2, 2, "y");
  for (const char* ending : {"che", "she", "xe", "sse"}) {
    if (word.size() > 3 && word.ends_with(ending)) word.pop_back();
  }
}

void AddText(std::string_view text, Terms& terms) {
  std::string word;
  const auto end_word = [&] {
    Singular(word);
    if (!word.empty()) ++terms[word];
    word.clear();
  };
  while (!text.empty()) {
    const Rune rune = DecodeRune(text);
    text.remove_prefix(std::max<size_t>(rune.size, 1));
    const auto c = static_cast<int32_t>(rune.value);
    const bool letter = IsOfWord(c);
    if (!letter || StandsAlone(c)) end_word();
    if (letter) AppendFolded(word, c);
    if (StandsAlone(c)) end_word();
  }
  end_word();
}

void AddValue(const Json& value, Terms& terms) {
  AddText(value.number() ? value.Canonical() : value.bytes(), terms);
  if (!value.bytes().empty()) return;
  for (const Json& item : value.items()) AddValue(item, terms);
  for (const auto& [name, member] : value.members()) {
    AddText(name, terms);
    AddValue(member, terms);
  }
}

}  // namespace

Terms TermsOfQuery(std::string_view text) {
  Terms terms;
  AddText(text, terms);
  // Of a long text, the longer words tell the most.
  for (size_t size = 1; terms.size() > kMaxQueryTerms; ++size) {
    for (auto term = terms.begin(); term != terms.end() && terms.size() > kMaxQueryTerms;)
      term = term->first.size() <= size ? terms.erase(term) : std::next(term);
  }
  return terms;
}

Terms TermsOfMemory(std::string_view key, std::string_view value) {
  Terms terms;
  AddText(key, terms);
  AddValue(Json::ParseOrNull(value), terms);
  return terms;
}

}  // namespace agentbox
