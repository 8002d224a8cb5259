#pragma once

// What a manifest's image and capabilities add to a run.

#include "agentbox/manifest.h"
#include "session/policy.h"

namespace agentbox {

// Sets the policy's root, and what each capability brings. With an `image`, that is the digest that
// the root must have.
absl::Status AddCapabilities(const Manifest& manifest, const State& state, const std::string& image,
                             Policy& policy);

// Nothing if there is neither a `digest` nor a box.image.
absl::StatusOr<std::optional<Root>> FindRoot(const Manifest& manifest, const State& state,
                                             const std::string& digest);

// The programs of a capability that a box would not have. `root` is empty for this machine's own.
std::vector<std::string> MissingPrograms(const Json& capability, const std::optional<Root>& root);

}  // namespace agentbox
