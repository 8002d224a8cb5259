#include "privacy/checks.h"

#include "base/encoding.h"
#include "privacy/shapes.h"

namespace agentbox {
namespace {

// The first few whole groups of a base64 text.
std::string DecodeStart(std::string_view text) {
  text = text.substr(0, 64);
  return FromBase64(text.substr(0, text.size() / 4 * 4)).value_or("");
}

bool IsEncodedText(std::string_view text) {
  const std::string decoded = DecodeStart(text);
  return decoded.size() >= 3 &&
         std::ranges::all_of(decoded, [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; });
}

std::string_view LongestRun(std::string_view text) {
  std::string_view longest;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t begin = at;
    while (at < text.size() && IsAlnum(text[at])) ++at;
    if (at - begin > longest.size()) longest = text.substr(begin, at - begin);
  }
  return longest;
}

// After a prefix that nothing else has, only words and placeholders are let off.
bool LongRun(Candidate& candidate) {
  return LooksRandom(candidate.value) ||
         (LongestRun(candidate.value).size() >= 16 && IsLiteral(candidate.value));
}

// After a prefix that identifiers have too.
bool Random(Candidate& candidate) {
  return LooksRandom(candidate.value) ||
         (LongRun(candidate) && std::ranges::count_if(LongestRun(candidate.value), IsDigit) >= 3);
}

bool Literal(Candidate& candidate) { return IsLiteral(candidate.value); }
bool EncodedKey(Candidate& candidate) { return Contains(DecodeStart(candidate.value), "PRIVATE"); }
bool EncodedText(Candidate& candidate) {
  return candidate.value.empty() || IsEncodedText(candidate.value);
}

// The opening line has the name, and the lines after it the value.
bool OpensSecret(Candidate& candidate) {
  return candidate.value.empty() ? IsSecretName(candidate.name) : IsLiteral(candidate.value);
}

bool Password(Candidate& candidate) {
  const std::string lower = Lower(candidate.value);
  return IsLiteral(candidate.value) && !candidate.value.starts_with('{') && lower != "password" &&
         lower != "pass" && lower != "passwd" && lower != "pwd" && lower != "token";
}

// Other programs take -u USER:GROUP.
bool CurlPassword(Candidate& candidate) {
  const std::string_view value = candidate.value;
  const std::string_view before = candidate.before();
  const bool curl =
      Contains(before.substr(before.size() - std::min<size_t>(before.size(), 1024)), "curl");
  const bool like_group = std::ranges::all_of(value, IsDigit) ||
                          std::ranges::all_of(value, [](char c) { return IsLower(c) || c == '-'; });
  return Password(candidate) && !value.starts_with("//") && !value.starts_with('`') &&
         (curl || !like_group);
}

bool Credential(Candidate& candidate) {
  const std::string_view value = candidate.value;
  const bool numbered = std::ranges::any_of(value, IsDigit) && value.size() >= 6 &&
                        !candidate.after().starts_with('(') &&
                        value.find_first_of("._") == std::string_view::npos &&
                        !value.starts_with("AWS4");
  return IsLiteral(value) && (LooksRandom(value) || numbered ||
                              Contains(IsEncodedText(value) ? DecodeStart(value) : "", ":"));
}

// Many providers put a short word before a long random body. So do the IDs of their objects.
bool PrefixedToken(Candidate& candidate) {
  constexpr std::array kPublic = {"pk",   "pub",   "phc",      "id",   "msg", "req",    "resp",
                                  "call", "toolu", "chatcmpl", "file", "run", "thread", "cs",
                                  "evt",  "user",  "org",      "sha",  "hash"};
  const std::string_view value = candidate.value;
  const std::string_view body = value.substr(value.find_last_of("_-") + 1);
  // A long identifier may have one number in it, as in "XF86", but rarely more.
  size_t numbers = 0;
  for (size_t i = 0; i < body.size(); ++i)
    numbers += IsDigit(body[i]) && (i == 0 || !IsDigit(body[i - 1])) ? 1U : 0U;
  return !Has(kPublic, Lower(value.substr(0, value.find_first_of("_-")))) &&
         std::ranges::count_if(body, IsUpper) >= 6 && std::ranges::count_if(body, IsLower) >= 6 &&
         numbers > 1 && LooksRandom(body);
}

// In prose, only a word with both cases and a digit inside it is taken for the password itself.
bool Mixed(Candidate& candidate) {
  const std::string_view value = candidate.value;
  const bool inner_digit =
      std::ranges::any_of(value.substr(0, value.find_last_not_of("0123456789") + 1), IsDigit);
  return value.size() >= 8 && inner_digit && std::ranges::any_of(value, IsUpper) &&
         std::ranges::any_of(value, IsLower) && !Contains(value, "_") &&
         !candidate.after().starts_with('(') && IsLiteral(value);
}

bool Cookie(Candidate& candidate) {
  return std::ranges::any_of(Split(candidate.value, ';'), [](std::string_view pair) {
    return LooksRandom(pair.substr(pair.find('=') + 1));
  });
}

// For a user's own rule, which must not match inside an earlier redaction.
bool NotPlaceholder(Candidate& candidate) {
  const size_t begin = candidate.before().size();
  const size_t open =
      candidate.line.substr(0, begin + 1).find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
  if (open == std::string_view::npos || candidate.line[open] != '[') return true;
  const size_t close = candidate.line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", open + 1);
  return close == std::string_view::npos || candidate.line[close] != ']' ||
         begin + candidate.value.size() > close + 1;
}

}  // namespace

Check FindCheck(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Check>, 13> kChecks = {{
      {"random", Random},
      {"long-run", LongRun},
      {"literal", Literal},
      {"encoded-key", EncodedKey},
      {"encoded-text", EncodedText},
      {"opens-secret", OpensSecret},
      {"password", Password},
      {"curl-password", CurlPassword},
      {"credential", Credential},
      {"cookie", Cookie},
      {"mixed", Mixed},
      {"prefixed-token", PrefixedToken},
      {"not-placeholder", NotPlaceholder},
  }};
  for (const auto& [known, check] : kChecks) {
    if (known == name) return check;
  }
  return FindPersonalCheck(name);
}

}  // namespace agentbox
