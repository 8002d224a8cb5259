#pragma once

#include "agentbox/redactor.h"
#include "base/json.h"

namespace agentbox {

// The only maker of RedactedJson. An error means that a strict second stage failed.
class JsonRedactor {
 public:
  // For data that came from outside: its keys are redacted too.
  static absl::StatusOr<RedactedJson> Foreign(const Redactor& redactor, const Json& value);
  // For data that the library put together. Its keys, digests and fixed words stay, so that no rule
  // or granted value can damage the record, and only its free text meets the second stage.
  static absl::StatusOr<RedactedJson> Own(const Redactor& redactor, const Json& value);
  // For what is stored as it is: data under the policy "off", and signed or chained input in which
  // a Redactor has found nothing.
  static RedactedJson Verbatim(const Json& value) { return {value.Canonical(), ""}; }

  // The one change that a redactor takes. It holds for every copy, and for streams that are open.
  static void HideFromNowOn(const Redactor& redactor, const std::string& value);

  static std::shared_ptr<const Redactor::Impl> ImplOf(const Redactor& redactor) {
    return redactor.impl_;
  }

 private:
  static absl::StatusOr<RedactedJson> Redact(const Redactor& redactor, const Json& value,
                                             bool foreign);
};

}  // namespace agentbox
