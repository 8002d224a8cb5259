#include "base/json.h"

#include <charconv>
#include <numeric>

#include "base/encoding.h"
#include "base/unicode.h"

namespace agentbox {
namespace {

constexpr std::string_view kBytesKey = "$bytes";

// RFC 8785 orders keys by UTF-16 code unit. That is byte order, except that U+E000 to U+FFFF (lead
// bytes EE and EF) come after the characters that need surrogates (F0 to F4).
bool KeyBefore(std::string_view a, std::string_view b) {
  const auto rank = [](char c) {
    const int byte = static_cast<uint8_t>(c);
    return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
  };
  return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
}

// ECMAScript's Number::toString.
void AppendNumber(std::string& out, double value) {
  if (value < 0) out += '-';
  std::array<char, 32> buffer{};
  const char* end =
      std::to_chars(buffer.begin(), buffer.end(), std::fabs(value), std::chars_format::scientific)
          .ptr;
  const std::string_view scientific(buffer.data(), end);
  const size_t e = scientific.find('e');
  std::string digits(scientific.substr(0, e));
  std::erase(digits, '.');
  const size_t exponent = ParseUint(scientific.substr(e + 2)).value_or(0);
  const bool small = scientific[e + 1] == '-';
  if (exponent > (small ? 6 : 20)) {
    Append(out, scientific.substr(0, e + 2), exponent);
  } else if (small) {
    Append(out, "0.", std::string(exponent - 1, '0'), digits);
  } else if (digits.size() <= exponent + 1) {
    Append(out, digits, std::string(exponent + 1 - digits.size(), '0'));
  } else {
    out += digits.insert(exponent + 1, ".");
  }
}

void AppendString(std::string& out, std::string_view text) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  constexpr std::string_view kShortNames = "\"\\bfnrt";
  out += '"';
  size_t copied = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (static_cast<uint8_t>(c) >= 0x20 && c != '"' && c != '\\') continue;
    out += text.substr(copied, at - copied);
    copied = at + 1;
    if (const size_t index = kShort.find(c); index != std::string_view::npos) {
      Append(out, '\\', kShortNames[index]);
    } else {
      Append(out, "\\u00", ToHex(text.substr(at, 1)));
    }
  }
  Append(out, text.substr(copied), '"');
}

}  // namespace

Json::Json() = default;
Json::Json(std::string text) : value_(std::move(text)) {}
Json::Json(Array items) : value_(std::move(items)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;
bool Json::operator==(const Json& other) const { return value_ == other.value_; }

Json Json::Object(std::initializer_list<Member> members) {
  Json object;
  object.value_.emplace<Members>().reserve(members.size());
  for (const auto& [key, value] : members) object.Set(key, value);
  return object;
}

std::optional<Json> Json::FromMembers(Members members) {
  if (!std::ranges::is_sorted(members, KeyBefore, &Member::first)) {
    // Moving a member costs far more than comparing it, so each is moved once.
    std::vector<Member*> order(members.size());
    std::iota(order.begin(), order.end(), members.data());
    std::ranges::sort(order, KeyBefore, &Member::first);
    Members sorted;
    sorted.reserve(order.size());
    for (Member* member : order) sorted.push_back(std::move(*member));
    members = std::move(sorted);
  }
  if (std::ranges::adjacent_find(members, {}, &Member::first) != members.end()) return std::nullopt;
  Json object;
  object.value_ = std::move(members);
  return object;
}

bool Json::is_true() const { return is_bool() && std::get<bool>(value_); }

std::optional<double> Json::number() const {
  const auto* value = std::get_if<double>(&value_);
  return value == nullptr ? std::nullopt : std::optional(*value);
}

std::optional<uint64_t> Json::count() const {
  const double value = number().value_or(-1);
  if (value < 0 || value > 0x1p53 || value != std::floor(value)) return std::nullopt;
  return static_cast<uint64_t>(value);
}

std::string_view Json::str() const {
  return is_string() ? std::get<std::string>(value_) : std::string_view();
}

std::string Json::bytes() const {
  if (is_string()) return std::string(str());
  return FromBase64((*this)[kBytesKey].str()).value_or("");
}

Strings Json::strings() const {
  Strings strings;
  for (const Json& item : items()) strings.push_back(item.bytes());
  return strings;
}

const Json::Array& Json::items() const {
  static const auto& none = *new Array;
  return is_array() ? std::get<Array>(value_) : none;
}

const Json::Members& Json::members() const {
  static const auto& none = *new Members;
  return is_object() ? std::get<Members>(value_) : none;
}

const Json& Json::operator[](std::string_view key) const {
  static const auto& null = *new Json;
  const Members& all = members();
  const auto found = std::ranges::lower_bound(all, key, KeyBefore, &Member::first);
  return found != all.end() && found->first == key ? found->second : null;
}

Json& Json::Set(std::string_view key, Json value) {
  auto& all = is_object() ? std::get<Members>(value_) : value_.emplace<Members>();
  const auto found = std::ranges::lower_bound(all, key, KeyBefore, &Member::first);
  if (found != all.end() && found->first == key) {
    found->second = std::move(value);
  } else {
    all.emplace(found, key, std::move(value));
  }
  return *this;
}

Json* Json::Find(std::string_view key) {
  Members* all = std::get_if<Members>(&value_);
  if (all == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(*all, key, KeyBefore, &Member::first);
  return found != all->end() && found->first == key ? &found->second : nullptr;
}

void Json::Erase(std::string_view key) {
  if (Members* all = std::get_if<Members>(&value_))
    std::erase_if(*all, [key](const Member& member) { return member.first == key; });
}

Json Json::Without(std::string_view key) const {
  Json rest = *this;
  rest.Erase(key);
  return rest;
}

Json& Json::Push(Json value) {
  (is_array() ? std::get<Array>(value_) : value_.emplace<Array>()).push_back(std::move(value));
  return *this;
}

std::string Json::Canonical() const {
  std::string out;
  AppendCanonical(out);
  return out;
}

void Json::AppendCanonical(std::string& out) const {
  if (is_string() && IsUtf8(str())) {
    AppendString(out, str());
  } else if (is_string()) {
    Append(out, "{\"", kBytesKey, "\":\"", ToBase64(str()), "\"}");
  } else if (is_object()) {
    out += '{';
    for (const Member& member : members()) {
      if (&member != members().data()) out += ',';
      AppendString(out, member.first);
      out += ':';
      member.second.AppendCanonical(out);
    }
    out += '}';
  } else if (is_array()) {
    out += '[';
    for (const Json& item : items()) {
      if (&item != items().data()) out += ',';
      item.AppendCanonical(out);
    }
    out += ']';
  } else if (const std::optional<uint64_t> whole = count()) {
    Append(out, *whole);
  } else if (const std::optional<double> value = number()) {
    AppendNumber(out, *value);
  } else if (is_bool()) {
    out += is_true() ? "true" : "false";
  } else {
    out += "null";
  }
}

}  // namespace agentbox
