#pragma once

// Memories' vectors: read, checked, and fetched.

#include "slots/service.h"

namespace agentbox {

// InvalidArgument unless it is an array of numbers.
absl::StatusOr<std::vector<float>> VectorFrom(const Json& numbers);
// Scales it to length 1. InvalidArgument if that cannot be done; OutOfRange past 4,096 numbers.
absl::Status Normalise(std::vector<float>& vector);

// Asks an OpenAI-compatible API for a unit vector for the start of each text.
absl::StatusOr<std::vector<std::vector<float>>> Embed(const Service& api, const std::string& model,
                                                      const Strings& texts);

}  // namespace agentbox
