#include "nostr/filter.h"

#include "base/encoding.h"
#include "base/shape.h"

namespace agentbox {
namespace {

absl::StatusOr<Filter::Words> WordsIn(std::string_view name, const Json& list) {
  const bool hex = name == "ids" || name == "authors" || name == "#e" || name == "#p";
  const auto fits = [hex](const Json& word) {
    return hex ? IsLowerHex(word.str(), 64) : word.is_string();
  };
  if (!list.is_array() || !std::ranges::all_of(list.items(), fits))
    return Invalid(name, " must be a list of ", hex ? "64 hex digits each" : "strings");
  const Strings words = list.strings();
  return Filter::Words(words.begin(), words.end());
}

}  // namespace

absl::StatusOr<Filter> Filter::From(const Json& json) {
  if (!json.is_object()) return Invalid("a filter is a JSON object");
  ABX_TRY(CheckShape("kinds?:a since?:n until?:n limit?:n", json));
  Filter filter{.since = json["since"].count().value_or(0),
                .until = json["until"].count().value_or(UINT64_MAX),
                .limit = std::min(json["limit"].count().value_or(kUsualLimit), kMaxLimit)};
  for (const auto& [name, value] : json.members()) {
    if (name == "ids" || name == "authors") {
      ABX_LET((name == "ids" ? filter.ids : filter.authors), WordsIn(name, value));
    } else if (name.size() == 2 && name[0] == '#' && (IsLower(name[1]) || IsUpper(name[1]))) {
      ABX_LET(filter.tags[name[1]], WordsIn(name, value));
    } else if (name == "kinds") {
      std::set<uint64_t>& kinds = filter.kinds.emplace();
      for (const Json& kind : value.items()) kinds.insert(kind.count().value_or(UINT64_MAX));
    } else if (name != "since" && name != "until" && name != "limit") {
      // To pass over a condition would give more than was asked for.
      return Invalid("a filter has only ids, authors, kinds, #LETTER, since, until and limit");
    }
  }
  return filter;
}

bool Filter::Matches(const NostrEvent& event) const {
  const auto has_tag = [&event](const auto& wanted) {
    return std::ranges::any_of(event.Values({&wanted.first, 1}), [&wanted](std::string_view value) {
      return wanted.second.contains(value);
    });
  };
  return event.created_at >= since && event.created_at <= until &&
         (!ids || ids->contains(event.id)) && (!authors || authors->contains(event.pubkey)) &&
         (!kinds || kinds->contains(event.kind)) && std::ranges::all_of(tags, has_tag);
}

}  // namespace agentbox
