#pragma once

// For files that are shown to a box: personal data may stay in those, and secrets may not.

#include "agentbox/redactor.h"

namespace agentbox {

bool HoldsSecret(std::string_view text, const Redactor& redactor = {});
// With [SECRET] in place of each.
std::string WithoutSecrets(std::string_view text, const Redactor& redactor);

}  // namespace agentbox
