#pragma once

#include "agentbox/redactor.h"
#include "base/json.h"

namespace agentbox {

// The only maker of RedactedJson.
class JsonRedactor {
 public:
  // For data whose keys came from outside: they are redacted too.
  static RedactedJson Foreign(const Redactor& redactor, const Json& value);
  // For data whose keys the library wrote. They stay, so that no granted value can rename a field.
  static RedactedJson Own(const Redactor& redactor, const Json& value);
};

}  // namespace agentbox
