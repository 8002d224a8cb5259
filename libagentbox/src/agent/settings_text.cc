#include "agent/settings_text.h"

#include <yaml.h>

#include <absl/cleanup/cleanup.h>

#include "base/crypto.h"
#include "base/late_library.h"
#include "manifest/toml.h"

namespace agentbox {
namespace {

// An alias counts each time that it is used.
constexpr size_t kMaxYamlNodes = 100000;

struct YamlLibrary : LateLibrary {
  YamlLibrary() : LateLibrary("libyaml-0.so.2") {}

  ABX_LATE_FUNCTION(yaml_parser_initialize);
  ABX_LATE_FUNCTION(yaml_parser_set_input_string);
  ABX_LATE_FUNCTION(yaml_parser_load);
  ABX_LATE_FUNCTION(yaml_parser_delete);
  ABX_LATE_FUNCTION(yaml_document_delete);
};

Json YamlScalar(const yaml_node_t& node) {
  const std::string text(reinterpret_cast<const char*>(node.data.scalar.value),
                         node.data.scalar.length);
  if (node.data.scalar.style != YAML_PLAIN_SCALAR_STYLE) return text;
  const std::string word = Lower(text);
  if (word.empty() || word == "~" || word == "null") return {};
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  Json number = Json::ParseOrNull(text);
  return number.number() && text.size() < 16 ? number : Json(text);
}

absl::StatusOr<Json> YamlValue(const yaml_document_t& document, int id, int depth, size_t& count) {
  if (depth > kMaxJsonDepth / 2 || ++count > kMaxYamlNodes)
    return TooLarge("it is too large or too deep");
  const yaml_node_t& node = document.nodes.start[id - 1];
  if (node.type == YAML_SCALAR_NODE) return YamlScalar(node);
  if (node.type == YAML_SEQUENCE_NODE) {
    Json::Array items;
    for (const int item : std::span(node.data.sequence.items.start, node.data.sequence.items.top)) {
      ABX_LET(items.emplace_back(), YamlValue(document, item, depth + 1, count));
    }
    return items;
  }
  Json object = Json::Object();
  for (const yaml_node_pair_t& pair :
       std::span(node.data.mapping.pairs.start, node.data.mapping.pairs.top)) {
    ABX_LET(const Json key, YamlValue(document, pair.key, depth + 1, count));
    ABX_LET(Json value, YamlValue(document, pair.value, depth + 1, count));
    if (key.str() == "<<" && value.is_object()) {
      object = MergeSettings(std::move(value), object);
    } else {
      object.Set(key.is_string() ? key.bytes() : key.Canonical(), std::move(value));
    }
  }
  return object;
}

absl::StatusOr<Json> ParseYaml(std::string_view text) {
  static const YamlLibrary kYaml;
  yaml_parser_t parser{};
  if (!kYaml.complete() || kYaml.yaml_parser_initialize(&parser) == 0)
    return Unready("reading YAML needs the package libyaml-0-2");
  const absl::Cleanup end_parser = [&parser] { kYaml.yaml_parser_delete(&parser); };
  kYaml.yaml_parser_set_input_string(&parser, AsUnsigned(text), text.size());
  yaml_document_t document{};
  if (kYaml.yaml_parser_load(&parser, &document) == 0)
    return Invalid("line ", parser.problem_mark.line + 1, ": ",
                   parser.problem == nullptr ? "" : parser.problem);
  const absl::Cleanup end_document = [&document] { kYaml.yaml_document_delete(&document); };
  size_t count = 0;
  return document.nodes.start == document.nodes.top ? Json::Object()
                                                    : YamlValue(document, 1, 0, count);
}

std::string InlineToml(const Json& value) {
  Strings parts;
  for (const Json& item : value.items()) parts.push_back(InlineToml(item));
  for (const auto& [key, member] : value.members()) {
    if (!member.is_null()) parts.push_back(Cat(Json(key).Canonical(), " = ", InlineToml(member)));
  }
  if (value.is_array()) return Cat('[', Join(parts, ", "), ']');
  return value.is_object() ? Cat("{ ", Join(parts, ", "), " }") : value.Canonical();
}

// With headings, since an agent that edits its file expects those.
std::string TomlTable(const Json& table, const std::string& above) {
  std::string values;
  std::string tables;
  for (const auto& [key, member] : table.members()) {
    const std::string name = IsWord(key, "_-") ? key : Json(key).Canonical();
    if (member.is_object()) {
      Append(tables, '[', above, name, "]\n", TomlTable(member, Cat(above, name, '.')));
    } else if (!member.is_null()) {
      Append(values, name, " = ", InlineToml(member), '\n');
    }
  }
  return values + tables;
}

}  // namespace

absl::StatusOr<Json> ParseSettingsFile(const fs::path& name, std::string_view text) {
  if (Trim(text).empty()) return Json::Object();
  if (name.extension() == ".toml") {
    const TomlDocument document = ParseToml(text);
    if (document.error.empty()) return TomlToJson(document.root);
    return Invalid("line ", document.error_at.line, " is not TOML");
  }
  ABX_LET(Json value, name.extension() == ".yaml" ? ParseYaml(text) : Json::ParseSettings(text));
  if (!value.is_object()) return Invalid("it does not hold a table of settings");
  return value;
}

// JSON is YAML too.
std::string SettingsFileText(const fs::path& name, const Json& settings) {
  return name.extension() == ".toml" ? TomlTable(settings, "") : settings.Canonical() + '\n';
}

Json MergeSettings(Json under, const Json& over) {
  if (!under.is_object() || !over.is_object()) return over;
  for (const auto& [key, member] : over.members())
    under.Set(key, MergeSettings(under[key], member));
  return under;
}

bool EraseSetting(Json& settings, std::string_view path) {
  const std::string_view key = path.substr(0, path.find('.'));
  Json* member = settings.Find(key);
  if (member == nullptr) return false;
  if (key.size() < path.size()) return EraseSetting(*member, path.substr(key.size() + 1));
  settings.Erase(key);
  return true;
}

}  // namespace agentbox
