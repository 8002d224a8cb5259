#include "privacy/json_redactor.h"

#include "base/strings.h"
#include "privacy/checks.h"

namespace agentbox {
namespace {

Json RedactValue(const Redactor& redactor, std::string_view key, const Json& value, bool keys) {
  if (value.is_string()) {
    return IsSecretName(key) && IsLiteral(value.str()) ? "[SECRET]" : redactor.Redact(value.str());
  }
  if (value.is_array()) {
    Json::Array items;
    for (const Json& item : value.items()) items.push_back(RedactValue(redactor, key, item, keys));
    return items;
  }
  if (!value.is_object()) return value;
  Json::Members members;
  for (const auto& [name, member] : value.members()) {
    std::string shown = keys ? redactor.Redact(name) : name;
    // Two hidden keys must not become one.
    if (shown != name) Append(shown, '#', members.size() + 1);
    while (shown != name && !value[shown].is_null()) shown += '#';
    members.emplace_back(std::move(shown), RedactValue(redactor, name, member, keys));
  }
  return Json::FromMembers(std::move(members)).value_or("[SECRET]");
}

}  // namespace

RedactedJson JsonRedactor::Foreign(const Redactor& redactor, const Json& value) {
  return RedactedJson(RedactValue(redactor, "", value, /*keys=*/true).Canonical());
}

RedactedJson JsonRedactor::Own(const Redactor& redactor, const Json& value) {
  return RedactedJson(RedactValue(redactor, "", value, /*keys=*/false).Canonical());
}

}  // namespace agentbox
