#pragma once

#include <functional>

#include "manifest/keys.h"
#include "manifest/toml.h"

namespace agentbox {

// What to write for a key, such as "a list of strings".
std::string DescribeType(const Key& key);

// The value of `node` in the form that `key` takes. Each fault goes to `report`, and then the
// result is nothing.
std::optional<Json> ReadValue(const Key& key, const TomlNode& node,
                              const std::function<void(Position, std::string_view)>& report);

}  // namespace agentbox
