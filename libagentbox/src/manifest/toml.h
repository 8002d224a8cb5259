#pragma once

// TOML as plain values with positions, so that one file alone pays for the parser's header.

#include "base/json.h"

namespace agentbox {

struct Position {
  uint32_t line = 0;
  uint32_t column = 0;  // In characters, from 1.
};

struct TomlNode {
  enum class Type : uint8_t { kTable, kArray, kInteger, kOther };

  const TomlNode* Find(std::string_view name) const;
  const TomlNode* Find(std::string_view table, std::string_view name) const {
    return Find(table) == nullptr ? nullptr : Find(table)->Find(name);
  }

  Type type = Type::kOther;
  std::string key;
  Position key_at;
  Position begin;
  Position end;                    // Just past the value.
  Json value;                      // Of a scalar. A date is a string.
  std::vector<TomlNode> children;  // Of a table or an array, in the order written.
};

struct TomlDocument {
  TomlNode root;
  std::string error;  // Empty if the text is TOML.
  Position error_at;
};

TomlDocument ParseToml(std::string_view text);
Json TomlToJson(const TomlNode& node);

}  // namespace agentbox
