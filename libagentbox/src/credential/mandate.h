#pragma once

#include "agentbox/credential.h"
#include "base/common.h"

namespace agentbox {

// The ecosystem's vocabulary, which holds every term of ours that no standard has.
inline constexpr std::string_view kVocabulary = "https://agentbox.dreamlab-ai.systems/ns/v1#";

// What a credential says as a mandate. One that is none permits nothing.
struct Mandate {
  explicit Mandate(const Credential& credential);

  // `action` is such as "memory:write", and `scope` the namespace or path that it concerns.
  bool Permits(std::string_view action, std::string_view scope) const;

  std::string holder;
  std::vector<std::string> actions;
  std::string run;
};

inline constexpr std::string_view kReceiptsAction = "receipts";

// The kind of the journal's event for a credential that was issued.
inline constexpr std::string_view kIssuedKind = "credential";

// What the journal files a credential under. The URN alone could collide.
std::string JournalName(const Credential& credential);

}  // namespace agentbox
