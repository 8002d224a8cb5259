#include <charconv>

#include "agentbox/text.h"
#include "manifest/keys.h"

namespace agentbox {
namespace {

using Type = TomlNode::Type;

struct TypeFacts {
  KeyType type;
  std::string_view described;
  std::string_view schema;
};

constexpr auto kTypeFacts = std::to_array<TypeFacts>({
    {KeyType::kTable, "a table", R"({"type": "object"})"},
    {KeyType::kBool, "true or false", R"({"type": "boolean"})"},
    {KeyType::kString, "a string", R"({"type": "string"})"},
    {KeyType::kChoice, "", "{}"},
    {KeyType::kStrings, "a list of strings", R"({"type": "array", "items": {"type": "string"}})"},
    {KeyType::kInteger, "a whole number", R"({"type": "integer"})"},
    {KeyType::kNumber, "a number", R"({"type": "number"})"},
    {KeyType::kSize, "a size such as \"512m\"", R"({"type": ["string", "number"]})"},
    {KeyType::kDuration, "a length of time", R"({"type": ["string", "number"]})"},
    {KeyType::kPorts, "a list of ports",
     R"({"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 65535}})"},
    {KeyType::kKinds, "a list of kinds",
     R"({"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 65535}})"},
});

const TypeFacts& FactsOf(const Key& key) {
  return *std::ranges::find(kTypeFacts, key.type, &TypeFacts::type);
}

// "512m", "1.5 GiB" and the like, in powers of 1024.
std::optional<double> ParseSize(std::string_view text) {
  const std::string spelled = Lower(Trim(text));
  double number = 0;
  const auto [rest, error] =
      std::from_chars(spelled.data(), spelled.data() + spelled.size(), number);
  std::string_view unit = Trim(rest);
  for (const std::string_view prefix : {"k", "m", "g", "t"}) {
    number *= 1024;
    if (error == std::errc() && Consume(unit, prefix)) {
      return unit.empty() || unit == "b" || unit == "i" || unit == "ib"
                 ? std::optional(std::floor(number))
                 : std::nullopt;
    }
  }
  return std::nullopt;
}

std::string SpellBound(const Key& key, double bound) {
  if (key.type != KeyType::kSize) return Json(bound).Canonical();
  const int unit = std::ilogb(bound) / 10;
  return Cat(Json(std::ldexp(bound, -10 * unit)).Canonical(), "bkmgt"[unit]);
}

absl::StatusOr<Json> InRange(const Key& key, std::optional<double> number) {
  if (!number) return Invalid("expected ", DescribeType(key));
  if (*number >= key.min && *number <= key.max) return Json(*number);
  const bool bare = key.type == KeyType::kSize && *number < (1 << 20);
  return Invalid("must be from ", SpellBound(key, key.min), " to ", SpellBound(key, key.max),
                 bare ? R"(; a number alone is bytes, so give a unit, as in "512m")" : "");
}

absl::StatusOr<Json> ReadString(const Key& key, const TomlNode& node) {
  if (!node.value.is_string()) return Invalid("expected a string in quotes");
  if (node.value.str().find('\0') != std::string_view::npos) return Invalid("the text holds a NUL");
  if (key.check != nullptr) ABX_TRY(key.check(node.value.str()));
  return node.value;
}

// One value, or one item of a list.
absl::StatusOr<Json> ReadScalar(const Key& key, const TomlNode& node) {
  const std::optional<double> whole =
      node.type == Type::kInteger ? node.value.number() : std::nullopt;
  switch (key.type) {
    case KeyType::kString:
    case KeyType::kStrings:
      return ReadString(key, node);
    case KeyType::kChoice:
      if (std::string choice = Lower(Trim(node.value.str()));
          Has(Fields(key.choices, ' '), choice)) {
        return Json(std::move(choice));
      }
      break;
    case KeyType::kBool:
      if (node.value.is_bool()) return node.value;
      break;
    case KeyType::kInteger:
      return InRange(key, whole);
    case KeyType::kNumber:
      return InRange(key, node.value.number());
    case KeyType::kSize:
      return InRange(key, whole ? whole : ParseSize(node.value.str()));
    case KeyType::kDuration: {
      const std::string text =
          node.value.number() ? node.value.Canonical() : std::string(node.value.str());
      ABX_LET(const absl::Duration duration, ParseDuration(text));
      return Json(absl::ToDoubleSeconds(duration));
    }
    case KeyType::kPorts:
      if (whole && *whole >= 1 && *whole <= UINT16_MAX) return node.value;
      return Invalid("expected a port from 1 to 65535, without quotes");
    case KeyType::kKinds:
      if (whole && *whole <= UINT16_MAX) return node.value;
      return Invalid("expected a kind from 0 to 65535, without quotes");
    case KeyType::kTable:
      if (node.type == Type::kTable) return Json::Object();
      break;
  }
  return Invalid("expected ", DescribeType(key));
}

}  // namespace

std::string DescribeType(const Key& key) {
  if (key.type != KeyType::kChoice) return Cat(FactsOf(key).described);
  return Cat('"', Join(Fields(key.choices, ' '), "\" or \""), '"');
}

Json SchemaOfValue(const Key& key) {
  Json schema = Json::ParseOrNull(FactsOf(key).schema);
  if (key.type == KeyType::kChoice) schema.Set("enum", Fields(key.choices, ' '));
  if (key.type == KeyType::kInteger || key.type == KeyType::kNumber)
    schema.Set("minimum", key.min).Set("maximum", key.max);
  return schema;
}

std::optional<Json> ReadValue(const Key& key, const TomlNode& node,
                              const std::function<void(Position, std::string_view)>& report) {
  const auto read = [&](const TomlNode& scalar) -> std::optional<Json> {
    absl::StatusOr<Json> value = ReadScalar(key, scalar);
    if (value.ok()) return *std::move(value);
    report(scalar.begin, Cat(value.status().message()));
    return std::nullopt;
  };
  if (key.type != KeyType::kStrings && key.type != KeyType::kPorts && key.type != KeyType::kKinds)
    return read(node);
  if (node.type != Type::kArray) {
    report(node.begin, Cat("expected ", DescribeType(key), " in [brackets]"));
    return std::nullopt;
  }
  Json::Array items;
  for (const TomlNode& child : node.children) {
    if (std::optional<Json> item = read(child)) items.push_back(*std::move(item));
  }
  return items.size() == node.children.size() ? std::optional<Json>(std::move(items))
                                              : std::nullopt;
}

}  // namespace agentbox
