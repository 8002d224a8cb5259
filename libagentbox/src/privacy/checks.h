#pragma once

// What a regular expression cannot decide: whether a match really is something to hide.

#include <string_view>

namespace agentbox {

struct Candidate {
  std::string_view line;
  std::string_view name;   // The group called "name", if the pattern has one.
  std::string_view value;  // Part of `line`. A check may narrow or extend it.
};

using Check = bool (*)(Candidate&);

// Null for an unknown name.
Check FindCheck(std::string_view name);

// Whether a variable, field or header of this name holds a secret.
bool IsSecretName(std::string_view name);

// False for references, placeholders and earlier redactions.
bool IsLiteral(std::string_view value);

}  // namespace agentbox
