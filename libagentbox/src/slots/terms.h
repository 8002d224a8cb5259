#pragma once

// The words that text search goes by. Stored indexes hold them, so a change needs a new
// kTermsVersion and a migration of PostgreSQL's table.

#include "base/common.h"

namespace agentbox {

inline constexpr uint64_t kTermsVersion = 1;

// Each word, and how often it comes. A word is a run of letters and digits, or one CJK character.
// Case, accents and an English plural do not count.
using Terms = std::map<std::string, uint32_t>;

Terms TermsOfQuery(std::string_view text);
// Those of the key, and of the names, strings and numbers in the JSON `value`.
Terms TermsOfMemory(std::string_view key, std::string_view value);

}  // namespace agentbox
