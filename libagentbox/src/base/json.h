#pragma once

#include <cmath>
#include <initializer_list>
#include <variant>

#include "base/common.h"

namespace agentbox {

inline constexpr int kMaxJsonDepth = 128;

// A JSON value whose only text form is RFC 8785. Reading never fails: a missing member or a value
// of another type reads as null or empty.
//
// A string may hold any bytes. One that is not UTF-8 is written as {"$bytes": base64}, which
// bytes() reads back, so redaction sees the bytes themselves and never their encoding.
class Json {
 public:
  using Array = std::vector<Json>;
  using Member = std::pair<std::string, Json>;
  using Members = std::vector<Member>;  // In canonical order, each key once.

  // NOLINTBEGIN(google-explicit-constructor): values convert so that literals read as JSON.
  Json();
  Json(const char* text) : Json(std::string(text)) {}
  Json(std::string_view text) : Json(std::string(text)) {}
  Json(std::string text);
  Json(Array items);
  template <typename T>
    requires std::is_arithmetic_v<T>
  Json(T value) : Json() {
    if constexpr (std::is_same_v<T, bool>) {
      value_ = value;
    } else if (std::isfinite(static_cast<double>(value))) {
      value_ = static_cast<double>(value);
    }
  }
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& items) : Json(Array(items.begin(), items.end())) {}
  // NOLINTEND(google-explicit-constructor)
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json Object(std::initializer_list<Member> members = {});
  // Nothing if a key repeats.
  static std::optional<Json> FromMembers(Members members);

  // Accepts I-JSON only. InvalidArgument gives the reason and the offset.
  static absl::StatusOr<Json> Parse(std::string_view text, int max_depth = kMaxJsonDepth);

  // The same for a settings file, which may have comments and trailing commas.
  static absl::StatusOr<Json> ParseSettings(std::string_view text);
  // As Parse, but null for what is not JSON.
  static Json ParseOrNull(std::string_view text, int max_depth = kMaxJsonDepth) {
    return Parse(text, max_depth).value_or(Json());
  }

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_bool() const { return std::holds_alternative<bool>(value_); }
  bool is_string() const { return std::holds_alternative<std::string>(value_); }
  bool is_array() const { return std::holds_alternative<Array>(value_); }
  bool is_object() const { return std::holds_alternative<Members>(value_); }

  bool is_true() const;
  std::optional<double> number() const;
  // A whole number from 0 to 2^53.
  std::optional<uint64_t> count() const;
  std::string_view str() const;
  std::string bytes() const;
  std::vector<std::string> strings() const;
  const Array& items() const;
  const Members& members() const;
  const Json& operator[](std::string_view key) const;

  // Each turns a value of another type into an empty object or array first.
  Json& Set(std::string_view key, Json value);
  Json& Push(Json value);
  void Erase(std::string_view key);
  Json Without(std::string_view key) const;

  // For changes in place. Null if there is no such member, or this is no array.
  Json* Find(std::string_view key);
  Array* mutable_items() { return std::get_if<Array>(&value_); }

  std::string Canonical() const;
  void AppendCanonical(std::string& out) const;

  bool operator==(const Json& other) const;

 private:
  std::variant<std::monostate, bool, double, std::string, Array, Members> value_;
};

inline Json OrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

// Gives the next piece of a stream, valid until the next call; an empty piece is the end.
using ByteSource = std::function<absl::StatusOr<std::string_view>()>;

// Parses an object too large to hold. Each element of an array that is a direct member goes to
// `on_element` with that member's key; if that returns true, the element is left out of the result.
// OutOfRange if one such element, or all the rest together, exceeds `max_held_bytes`.
absl::StatusOr<Json> ParseJsonStream(
    const ByteSource& source, size_t max_held_bytes, int max_depth,
    const std::function<bool(std::string_view key, const Json& element)>& on_element);

// `text`, which must be JSON, without the members and elements at these paths, and otherwise as it
// was written. An element's key is its index.
std::string WithoutJsonParts(std::string_view text, const std::vector<Strings>& paths);

// RFC 6902. InvalidArgument for a malformed patch, Aborted for one that does not fit, and
// OutOfRange past 1,000 operations or once its copies add up to 64 MiB.
absl::StatusOr<Json> ApplyJsonPatch(Json document, const Json& patch);

}  // namespace agentbox
