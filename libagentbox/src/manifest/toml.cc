#include "manifest/toml.h"

#include <sstream>

// The parser asserts on some malformed input that it otherwise reports as an error.
#ifndef NDEBUG
#define NDEBUG
#endif
#include <toml++/toml.h>

namespace agentbox {
namespace {

Position At(const toml::source_position& position) {
  return {.line = position.line, .column = position.column};
}

TomlNode Convert(const toml::node& from) {
  using enum TomlNode::Type;
  TomlNode node;
  node.begin = node.key_at = At(from.source().begin);
  node.end = At(from.source().end);
  if (const toml::table* table = from.as_table()) {
    node.type = kTable;
    for (const auto& [key, value] : *table) {
      TomlNode& child = node.children.emplace_back(Convert(value));
      child.key = key.str();
      child.key_at = At(key.source().begin);
    }
    std::ranges::sort(node.children, {}, [](const TomlNode& child) {
      return std::pair(child.key_at.line, child.key_at.column);
    });
  } else if (const toml::array* array = from.as_array()) {
    node.type = kArray;
    for (const toml::node& item : *array) node.children.push_back(Convert(item));
  } else if (const auto* text = from.as_string()) {
    node.value = text->get();
  } else if (const auto* integer = from.as_integer()) {
    node.type = kInteger;
    node.value = integer->get();
  } else if (const auto* number = from.as_floating_point()) {
    node.value = number->get();
  } else if (const auto* flag = from.as_boolean()) {
    node.value = flag->get();
  } else if (const auto* day = from.as_date()) {
    node.value = (std::ostringstream() << day->get()).str();
  } else if (const auto* time = from.as_date_time()) {
    node.value = (std::ostringstream() << time->get()).str();
  }
  return node;
}

// The parser bounds nested arrays but not dotted keys, which it follows by recursion. This finds a
// line that has more dots in a row, with no comma between them, than any key needs.
uint32_t LineWithEndlessKey(std::string_view text) {
  uint32_t number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++number;
    int dots = 0;
    char quote = '\0';
    for (size_t i = 0; i < line.size() && (quote != '\0' || line[i] != '#'); ++i) {
      const char c = line[i];
      if (quote == '"' && c == '\\') {
        ++i;
      } else if (quote != '\0') {
        quote = c == quote ? '\0' : quote;
      } else if (c == '"' || c == '\'') {
        quote = c;
      } else if (c == ',') {
        dots = 0;
      } else if (c == '.' && ++dots > kMaxJsonDepth) {
        return number;
      }
    }
  }
  return 0;
}

}  // namespace

const TomlNode* TomlNode::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &TomlNode::key);
  return found == children.end() ? nullptr : &*found;
}

TomlDocument ParseToml(std::string_view text) {
  TomlDocument document;
  if (const uint32_t line = LineWithEndlessKey(text); line != 0) {
    document.error = Cat("a key is nested deeper than ", kMaxJsonDepth, " levels");
    document.error_at = {.line = line, .column = 1};
    return document;
  }
  try {
    document.root = Convert(toml::parse(text));
  } catch (const toml::parse_error& error) {
    document.error = error.description();
    document.error_at = At(error.source().begin);
  }
  return document;
}

Json TomlToJson(const TomlNode& node) {
  if (node.type != TomlNode::Type::kTable && node.type != TomlNode::Type::kArray) return node.value;
  Json values = node.type == TomlNode::Type::kTable ? Json::Object() : Json(Json::Array());
  for (const TomlNode& child : node.children)
    values.is_array() ? values.Push(TomlToJson(child)) : values.Set(child.key, TomlToJson(child));
  return values;
}

}  // namespace agentbox
