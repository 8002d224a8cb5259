#pragma once

// OTLP over HTTP, set up by OpenTelemetry's standard variables.

#include "net/poster.h"

namespace agentbox {

struct OtlpSettings {
  // `endpoint` is our own setting, which comes before the variables; without a path it gets
  // /v1/traces. InvalidArgument names a setting that cannot be followed.
  static absl::StatusOr<OtlpSettings> Read(std::string_view endpoint);

  // It takes spans in OTLP's JSON form. Null if none are to be sent.
  std::unique_ptr<Poster> NewPoster() const;

  std::optional<Url> url = {};
  std::vector<std::pair<std::string, std::string>> headers = {};
  absl::Duration timeout = absl::Seconds(10);
  bool protobuf = false;
  Json resource = {};
};

// From an object whose members are strings, lists of them or whole numbers. A null is left out.
Json OtlpAttributes(const Json& members);

}  // namespace agentbox
