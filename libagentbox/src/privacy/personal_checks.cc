// Check digits and number plans.

#include "privacy/checks.h"

namespace agentbox {
namespace {

std::string Digits(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits, [](char c) { return !IsDigit(c); });
  return digits;
}

int Number(std::string_view digits, size_t at, size_t count) {
  return static_cast<int>(ParseUint(digits.substr(std::min(at, digits.size()), count)).value_or(0));
}

// The sum of the first `count` digits, weighted from `count` + 1 down to 2.
int FallingSum(std::string_view digits, size_t count) {
  int sum = 0;
  for (size_t i = 0; i < count; ++i) sum += (digits[i] - '0') * static_cast<int>(count + 1 - i);
  return sum;
}

bool PassesLuhn(std::string_view digits) {
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    const int value = (digits[digits.size() - 1 - i] - '0') * (i % 2 == 0 ? 1 : 2);
    sum += (value / 10) + (value % 10);
  }
  return sum % 10 == 0;
}

// Verhoeff's scheme: a product in the dihedral group of order 10.
bool PassesVerhoeff(std::string_view digits) {
  constexpr std::array<size_t, 10> kPermutation = {1, 5, 7, 6, 2, 8, 3, 0, 9, 4};
  size_t product = 0;
  for (size_t i = 0; i < digits.size(); ++i) {
    auto digit = static_cast<size_t>(digits[digits.size() - 1 - i] - '0');
    for (size_t turn = 0; turn < i % 8; ++turn) digit = kPermutation[digit];
    const size_t rotation = product < 5 ? (product + digit) % 5 : (product + 10 - digit) % 5;
    product = rotation + ((product < 5) == (digit < 5) ? 0 : 5);
  }
  return product == 0;
}

bool Near(const Candidate& candidate, std::string_view word) {
  const std::string_view before = candidate.before();
  return Contains(Lower(before.substr(before.size() - std::min<size_t>(before.size(), 40))), word);
}

// Not part of a longer number, a version, a UUID or a path.
bool WholeNumber(Candidate& candidate) {
  const std::string_view before = candidate.before();
  const std::string_view after = candidate.after();
  const bool joined_before = before.size() > 1 &&
                             Contains(".-/", before.substr(before.size() - 1)) &&
                             IsAlnum(before[before.size() - 2]);
  return !joined_before &&
         !(after.size() > 1 && Contains(".-", after.substr(0, 1)) && IsAlnum(after[1]));
}

bool Email(Candidate& candidate) {
  std::string_view& value = candidate.value;
  // The letter of an escape such as \n, or a whole \u003c, is not part of the address.
  if (candidate.before().ends_with('\\'))
    value.remove_prefix(value.starts_with("u00") && value.find('@') > 5 ? 5 : 1);
  const std::string_view local = value.substr(0, value.find('@'));
  const std::string_view ending = value.substr(value.rfind('.') + 1);
  const std::string_view before = candidate.before();
  const std::string_view after = candidate.after();
  constexpr std::array kNotDomains = {
      "png", "jpg",  "jpeg",    "gif",     "svg",    "webp",        "js",      "json",
      "css", "html", "txt",     "service", "socket", "target",      "timer",   "patch",
      "tgz", "lock", "invalid", "utf",     "local",  "localdomain", "internal"};
  const bool remote = after.size() > 1 && after[0] == ':' &&
                      (after[1] == '/' || after[1] == '~' ||
                       Contains(after.substr(0, std::min(after.find(' '), size_t{64})), "/"));
  const bool mixed_case =
      std::ranges::any_of(ending, IsUpper) && std::ranges::any_of(ending, IsLower);
  const std::string_view word = before.substr(before.size() - std::min<size_t>(before.size(), 128));
  const size_t slash = word.find_last_of("/ \"'");
  const bool userinfo =
      slash != std::string_view::npos && word.substr(0, slash + 1).ends_with("://");
  return !local.empty() && local != "git" && !remote && !userinfo && !before.ends_with("ssh ") &&
         !Contains(value, "@self.") && !mixed_case && !after.starts_with('(') &&
         !Has(kNotDomains, Lower(ending));
}

bool IsDate(std::string_view text) {
  return text.size() >= 10 && (text.starts_with("19") || text.starts_with("20")) &&
         !IsDigit(text[4]) && text[4] != ' ' && text[4] == text[7];
}

bool InternationalPhone(Candidate& candidate) {
  const std::string_view number = candidate.value.substr(1);
  const std::string digits = Digits(number);
  const bool grouped = digits.size() < number.size();
  if (IsDate(number) || std::ranges::count(number, '.') == 1 || !WholeNumber(candidate))
    return false;
  if (digits[0] == '1') return digits.size() == 11 && digits[1] >= '2' && digits[4] >= '2';
  if (digits[0] == '7') return digits.size() == 11;
  // A diff's added line of figures rarely starts with a short group and has a long one too.
  const std::vector<std::string_view> groups = Fields(number, ' ');
  const bool like_table = groups.size() > 1 && groups[0].size() > 3 &&
                          std::ranges::all_of(groups[0], IsDigit) && groups.size() > 3;
  return !like_table && digits.size() >= (grouped ? 9 : 11) && digits.size() <= (grouped ? 15 : 13);
}

bool NationalPhone(Candidate& candidate) {
  const size_t count = Digits(candidate.value).size();
  return count >= 7 && count <= 12 && !IsDate(candidate.value) &&
         std::ranges::count(candidate.value, '.') != 1 && WholeNumber(candidate);
}

bool HasIssuer(const std::string& digits) {
  struct Issuer {
    int first;  // Of the leading four digits.
    int last;
    size_t shortest;
    size_t longest;
  };
  constexpr std::array<Issuer, 16> kIssuers = {{{4000, 4999, 16, 16},
                                                {5100, 5599, 16, 16},
                                                {2221, 2720, 16, 16},
                                                {2200, 2204, 16, 16},
                                                {3400, 3499, 15, 15},
                                                {3700, 3799, 15, 15},
                                                {6011, 6011, 16, 16},
                                                {6440, 6599, 16, 16},
                                                {3528, 3589, 16, 16},
                                                {6200, 6299, 16, 19},
                                                {3000, 3059, 14, 14},
                                                {3600, 3699, 14, 14},
                                                {3800, 3999, 14, 14},
                                                {5018, 5020, 16, 16},
                                                {6759, 6763, 16, 16},
                                                {6304, 6304, 16, 16}}};
  const int lead = Number(digits, 0, 4);
  return std::ranges::any_of(kIssuers, [&](const Issuer& issuer) {
    return lead >= issuer.first && lead <= issuer.last && digits.size() >= issuer.shortest &&
           digits.size() <= issuer.longest;
  });
}

bool Card(Candidate& candidate) {
  const std::string digits = Digits(candidate.value);
  return PassesLuhn(digits) && WholeNumber(candidate) &&
         digits.find_first_not_of(digits[0]) != std::string::npos &&
         (HasIssuer(digits) || Near(candidate, "card") || Near(candidate, "visa"));
}

bool Iban(Candidate& candidate) {
  constexpr std::string_view kLengths =
      "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 "
      "DK18 DO28 EE20 "
      "EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HR21 HU28 IE22 IL23 IQ23 IS26 "
      "IT27 JO30 KW30 "
      "KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 "
      "NO15 OM23 PK24 "
      "PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 "
      "TN24 TR26 UA29 "
      "VA22 VG24 XK20 YE30";
  const size_t country = kLengths.find(candidate.value.substr(0, 2));
  if (country == std::string_view::npos) return false;
  const std::string_view text(candidate.value.begin(), candidate.line.end());
  const auto length = static_cast<size_t>(Number(kLengths, country + 2, 2));
  std::string account;
  size_t end = 0;
  for (; end < text.size() && account.size() < length; ++end) {
    const bool separator = (text[end] == ' ' || text[end] == '-') && IsAlnum(text[end - 1]);
    if (!separator && !IsDigit(text[end]) && !IsUpper(text[end])) return false;
    if (!separator) account += text[end];
  }
  if (account.size() < length || (end < text.size() && IsAlnum(text[end]))) return false;
  std::ranges::rotate(account, account.begin() + 4);
  int remainder = 0;
  for (const char c : account)
    remainder =
        (IsDigit(c) ? (remainder * 10) + (c - '0') : (remainder * 100) + (c - 'A' + 10)) % 97;
  candidate.value = text.substr(0, end);
  return remainder == 1;
}

// A Social Security number, or a taxpayer number, which starts with 9.
bool IsSsn(const std::string& digits) {
  const int area = Number(digits, 0, 3);
  const int group = Number(digits, 3, 2);
  const bool taxpayer_group =
      group >= 50 && (group <= 65 || group >= 70) && group != 89 && group != 93;
  return digits.size() == 9 && area != 0 && area != 666 && group != 0 &&
         Number(digits, 5, 4) != 0 && (area < 900 || taxpayer_group);
}

bool Ssn(Candidate& candidate) { return IsSsn(Digits(candidate.value)) && WholeNumber(candidate); }

bool NamedId(Candidate& candidate) {
  const std::string name = Lower(candidate.name);
  const std::string digits = Digits(candidate.value);
  if (name == "nhs")
    return digits.size() == 10 && (FallingSum(digits, 9) + Number(digits, 9, 1)) % 11 == 0;
  if (name == "aadhaar") return digits.size() == 12 && digits[0] >= '2' && PassesVerhoeff(digits);
  if (name == "sin")
    return digits.size() == 9 && PassesLuhn(digits) && !Contains(candidate.value, ".");
  if (name != "routing") return IsSsn(digits);
  int sum = 0;
  for (size_t i = 0; i < digits.size(); ++i) sum += (digits[i] - '0') * std::array{3, 7, 1}[i % 3];
  return digits.size() == 9 && sum % 10 == 0;
}

bool Cpf(Candidate& candidate) {
  const std::string digits = Digits(candidate.value);
  const auto holds = [&digits](size_t at) {
    return FallingSum(digits, at) * 10 % 11 % 10 == Number(digits, at, 1);
  };
  return holds(9) && holds(10) && digits.find_first_not_of(digits[0]) != std::string::npos;
}

bool Dni(Candidate& candidate) {
  constexpr std::string_view kLetters = "trwagmyfpdxbnjzsqvhlcke";
  return kLetters[static_cast<size_t>(Number(candidate.value, 0, 8)) % kLetters.size()] ==
         (candidate.value.back() | ' ');
}

}  // namespace

Check FindPersonalCheck(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Check>, 10> kChecks = {{
      {"email", Email},
      {"international-phone", InternationalPhone},
      {"national-phone", NationalPhone},
      {"whole-number", WholeNumber},
      {"card", Card},
      {"iban", Iban},
      {"ssn", Ssn},
      {"named-id", NamedId},
      {"cpf", Cpf},
      {"dni", Dni},
  }};
  for (const auto& [known, check] : kChecks) {
    if (known == name) return check;
  }
  return nullptr;
}

}  // namespace agentbox
