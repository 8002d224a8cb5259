#include "slots/terms.h"

#include "base/json.h"
#include "base/strings.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr size_t kMaxTermBytes = 64;
constexpr size_t kMaxQueryTerms = 64;
// The base letters of U+00C0 to U+017F; a space where there is none.
constexpr std::string_view kLatin =
    "aaaaaaaceeeeiiiidnooooo ouuuuytsaaaaaaaceeeeiiiidnooooo ouuuuyty"
    "aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiiiiijjkkklllllll"
    "lllnnnnnnnnnoooooooorrrrrrssssssssttttttuuuuuuuuuuuuwwyyyzzzzzzs";
static_assert(kLatin.size() == 0x180 - 0xc0);

// A space for what separates words.
char32_t Fold(char32_t c) {
  if (c >= 'A' && c <= 'Z') return c + 32;
  if (c < 0x80) return IsAlnum(static_cast<char>(c)) ? c : ' ';
  if (c < 0x180) return c < 0xc0 ? U' ' : static_cast<uint8_t>(kLatin[c - 0xc0]);
  if ((c >= 0x391 && c <= 0x3a9) || (c >= 0x410 && c <= 0x42f)) return c + 32;
  if (c >= 0x400 && c <= 0x40f) return c + 80;
  if (c == 0x3c2) return 0x3c3;
  const bool sign = (c >= 0x2000 && c < 0x2c00) || (c >= 0x3000 && c < 0x3040) ||
                    (c >= 0xfe00 && c < 0xff10) || (c >= 0x1f000 && c < 0x20000);
  return sign ? U' ' : c;
}

bool StandsAlone(char32_t c) { return (c >= 0x3040 && c < 0xa000) || c >= 0x20000; }
bool IsAccent(char32_t c) { return c >= 0x300 && c < 0x370; }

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
    const char32_t c = rune.size == 0 ? U' ' : Fold(rune.value);
    if (c == ' ' || StandsAlone(c)) end_word();
    if (c != ' ' && !IsAccent(c) && word.size() < kMaxTermBytes) AppendRune(word, c);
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
  AddValue(Json::Parse(value).value_or(Json()), terms);
  return terms;
}

}  // namespace agentbox
