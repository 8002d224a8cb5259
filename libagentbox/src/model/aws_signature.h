#pragma once

#include <absl/time/time.h>

#include "base/json.h"
#include "net/http.h"

namespace agentbox {

struct AwsScope {
  std::string host;  // As in the Host header.
  std::string region;
  std::string service;
  absl::Time time;
};

// Adds the headers of Signature Version 4. `credentials` has AccessKeyId, SecretAccessKey and
// perhaps SessionToken.
void SignForAws(HttpHead& request, std::string_view body, const Json& credentials,
                const AwsScope& scope);

}  // namespace agentbox
