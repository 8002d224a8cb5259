#pragma once

// Writing manifests, as opposed to reading them.

#include <string>
#include <string_view>

#include "base/files.h"

namespace agentbox {

// A first manifest for the project in `root`, with the test command that its files suggest.
std::string StarterManifest(const fs::path& root);

// `text` with `pattern` added to egress.allow, and its comments and layout kept.
absl::StatusOr<std::string> WithAllowedHost(std::string_view text, std::string_view pattern);

}  // namespace agentbox
