#pragma once

#include "agentbox/manifest.h"
#include "base/json.h"

namespace agentbox {

Json LimitsToJson(const Limits& limits);
Json EgressToJson(const EgressPolicy& egress);
Json ManifestToJson(const Manifest& manifest);

template <typename Value>
Json NamesOf(const std::map<std::string, Value>& map) {
  Json::Array names;
  for (const auto& entry : map) names.emplace_back(entry.first);
  return names;
}

}  // namespace agentbox
