#include "privacy/shapes.h"

#include <cstring>

namespace agentbox {
namespace {

using enum NameKind;

// `list` has a space on each side of each word.
bool Among(std::string_view list, std::string_view word) {
  for (size_t at = 0; !word.empty() && (at = list.find(word, at + 1)) != std::string_view::npos;) {
    if (list[at - 1] == ' ' && list[at + word.size()] == ' ') return true;
  }
  return false;
}

// After a secret word, these make a name one about the secret.
constexpr std::string_view kAbout =
    " const max min name names file files filename path dir directory url uri id ids arn type kind "
    "length len "
    "size count "
    "variable var env field label hint prompt policy regex pattern format version header prefix "
    "suffix "
    "expiry expires expiration ttl endpoint host port method mode provider ref selector chars "
    "message "
    "error text title description algorithm alg index param class server scheme enabled required "
    "vault "
    "store usage fingerprint digest checksum address placeholder input button reset user username ";
// Before "key" or "token", these show that it is not a secret one.
constexpr std::string_view kOpen =
    " public pub publishable primary foreign partition sort cache idempotency host site page next "
    "continuation cursor sync object s3 row routing gpg translation ";
constexpr std::string_view kBeforeKey =
    " api access private priv secret signing encryption master account auth client app license "
    "licence "
    "subscription preshared shared session service consumer admin ";

// Alone, "pass" and "pwd" are as often a compiler's pass and the working directory.
constexpr std::string_view kBeforePass =
    " db database sql mysql postgres pg redis mongo smtp mail email ftp ssh proxy user admin root "
    "auth "
    "login key store wifi ";

NameKind KindOfWord(std::string_view before, std::string_view word) {
  if (word.ends_with("password") || word.ends_with("passwd") || word == "passwords" ||
      word == "passphrase" || word == "mnemonic")
    return kPassword;
  if (word == "pass" || word == "pwd") return Among(kBeforePass, before) ? kPassword : kHint;
  if (word.ends_with("secret") || word == "secrete") return kSecret;
  if (Among(" secrets credential credentials auth pat ", word)) return kHint;
  for (const std::string_view noun : {"key", "token"}) {
    if (!word.ends_with(noun)) continue;
    const std::string_view qualifier =
        word == noun ? before : word.substr(0, word.size() - noun.size());
    if (Among(kOpen, qualifier) || Among(" mon don tur hoc hot whis joc ", qualifier))
      return kPlain;
    return Among(kBeforeKey, qualifier) ||
                   (noun == "token" && Among(" refresh bearer bot ", qualifier))
               ? kSecret
               : kHint;
  }
  return kPlain;
}

bool HasDigit(std::string_view text) { return std::ranges::any_of(text, IsDigit); }
bool IsLetter(char c) { return IsLower(c) || IsUpper(c); }

// How many characters of a run of letters and digits are not part of anything pronounceable.
size_t Noise(std::string_view run) {
  if (std::ranges::all_of(run, IsDigit)) return run.size() >= 10 ? run.size() / 2 : 0;
  if (run.size() >= 8 && HasDigit(run) &&
      run.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos) {
    return run.size();
  }
  size_t noise = 0;
  for (size_t at = 0; at < run.size();) {
    size_t end = at + 1;
    const bool digits = IsDigit(run[at]);
    const bool shouting = end < run.size() && IsUpper(run[at]) && IsUpper(run[end]);
    const auto goes_on = [&](size_t i) {
      if (digits) return IsDigit(run[i]);
      return shouting ? IsUpper(run[i]) && !(i + 1 < run.size() && IsLower(run[i + 1]))
                      : IsLower(run[i]);
    };
    while (end < run.size() && goes_on(end)) ++end;
    size_t vowels = 0;
    size_t rare = 0;
    size_t cluster = 0;
    size_t longest = 0;
    for (const char c : run.substr(at, end - at)) {
      const char small = static_cast<char>(c | ' ');
      const bool vowel = std::strchr("aeiouy", small) != nullptr;
      vowels += vowel ? 1 : 0;
      rare += std::strchr("jqxz", small) != nullptr ? 1 : 0;
      cluster = vowel ? 0 : cluster + 1;
      longest = std::max(longest, cluster);
    }
    const size_t size = end - at;
    if (digits || size < 3 || vowels * 5 < size || longest > 4 || rare * 4 > size) noise += size;
    at = end;
  }
  return noise;
}

// "ENV_NAME", "some.setting", "#element-id", "/a/path" and "https://a/url" name a secret, not hold
// it.
bool NamesSomething(std::string_view value) {
  if (value.starts_with('/') || value.starts_with("./") || value.starts_with("~/") ||
      Contains(value, "://"))
    return !LooksRandom(value.substr(value.rfind('/')));
  return !HasDigit(value) && IsWord(value, "_.-#:/") &&
         value.find_first_of("_.:/") != std::string_view::npos && !LooksRandom(value);
}

// As "prefix-${NAME}" does.
bool EndsInVariable(std::string_view value) {
  const size_t open = value.rfind("${");
  return open != std::string_view::npos && value.ends_with('}') &&
         IsWord(value.substr(open + 2), "_.:-{} ");
}

bool MentionsSecret(std::string_view value) {
  const std::string lower = Lower(value);
  return std::ranges::any_of(
      std::array{"passw", "passphrase", "secret", "token", "api key", "apikey", "api-key"},
      [&lower](const char* word) { return Contains(lower, word); });
}

}  // namespace

NameKind ClassifyName(std::string_view name) {
  // Words part at punctuation, digits and case changes, so that "tokenizer" and "bypass" stay
  // whole.
  std::array<char, 128> lower;
  name = name.substr(name.size() - std::min(name.size(), lower.size()));
  NameKind kind = kPlain;
  std::string_view before;
  for (size_t at = 0; at < name.size();) {
    size_t end = at;
    for (; end < name.size() && IsLetter(name[end]); ++end) {
      const bool capital = end > at && IsUpper(name[end]);
      if (capital && (IsLower(name[end - 1]) || (end + 1 < name.size() && IsLower(name[end + 1]))))
        break;
      lower[end] = static_cast<char>(name[end] | ' ');
    }
    const std::string_view word(&lower[at], end - at);
    at = std::max(end, at + 1);
    if (word.empty()) continue;
    if (const NameKind found = KindOfWord(before, word); found != kPlain) {
      kind = found == kHint && word != "key" && word != "token" ? std::max(kind, found) : found;
    } else if (kind != kPlain && (Among(kAbout, word) || word.ends_with("key"))) {
      kind = kPlain;
    }
    before = word;
  }
  // A parser's tokens are rarely named in capitals; an environment's always are.
  return kind == kHint && name.ends_with("_TOKEN") ? kSecret : kind;
}

bool IsSecretName(std::string_view name) {
  const NameKind kind = ClassifyName(name);
  return kind > kHint || (kind == kHint && Lower(name).ends_with("token"));
}

bool IsLiteral(std::string_view value) {
  if (value.empty()) return false;
  const auto wrapped = [value](char open, char close) {
    return value.front() == open && value.back() == close;
  };
  const bool variable =
      value.front() == '$' && (value.size() == 1 || !IsDigit(value[1]) || value.size() == 2);
  if (variable || wrapped('<', '>') || wrapped('[', ']') || wrapped('{', '}') ||
      wrapped('%', '%') || wrapped('@', '@') || wrapped('(', ')') || wrapped('_', '_')) {
    return false;
  }
  for (const std::string_view start :
       {"{{", "#{", "%{", "%(", "%s", "<%", "[SECRET", "[PRIVATE_", "[ACCOUNT_"}) {
    if (value.starts_with(start)) return false;
  }
  if (value.ends_with("...") || Contains(value, "$(") || EndsInVariable(value)) return false;
  const std::string lower = Lower(value.substr(0, 256));
  for (const std::string_view mark : {"xxxxxx", "*****", "your_", "your-", "redacted",
                                      "placeholder", "changeme", "change_me", "change-me"}) {
    if (Contains(lower, mark)) return false;
  }
  return lower.find_first_not_of("x*.-_0 ") != std::string::npos &&
         !Among(" null none nil true false undefined empty todo string required optional example ",
                lower);
}

bool LooksRandom(std::string_view value) {
  value = value.substr(0, 256);
  size_t noise = 0;
  size_t total = 0;
  size_t longest = 0;
  for (size_t at = 0; at < value.size(); ++at) {
    const size_t begin = at;
    while (at < value.size() && IsAlnum(value[at])) ++at;
    const std::string_view run = value.substr(begin, at - begin);
    noise += Noise(run);
    total += run.size();
    longest = std::max(longest, run.size());
  }
  return longest >= 7 && noise >= 7 && noise * 20 >= total * 7 && !Contains(value, "0123456789") &&
         !Contains(value, "abcdefgh") && !Contains(value, "ABCDEFGH") && IsLiteral(value);
}

bool IsSecretValue(NameKind kind, std::string_view value) {
  if (kind == kPlain || value.size() < 4 || !IsLiteral(value) || NamesSomething(value))
    return false;
  if (kind == kHint)
    return value.size() >= 16 && IsWord(value, "+/=_.~:|!-") && LooksRandom(value) &&
           !std::ranges::all_of(value, IsDigit);
  // A prompt, a message or a field's name, unless it has the digits or symbols of a real one.
  if (MentionsSecret(value) &&
      (Contains(value, " ") || (!HasDigit(value) && IsWord(value, "_.-#:"))) && !LooksRandom(value))
    return false;
  return kind == kPassword || (value.size() >= 8 && (HasDigit(value) || !IsWord(value, "-") ||
                                                     LooksRandom(value) || value.size() >= 16));
}

}  // namespace agentbox
