#pragma once

// Writing manifests, as opposed to reading them.

#include <string>
#include <string_view>
#include <vector>

#include "agentbox/manifest.h"
#include "base/files.h"

namespace agentbox {

// What a project's file is laid over.
Manifest UsersManifest();

struct Starter {
  std::string text;
  // Those that we chose. What was carried over from the project's files still needs trust.
  std::vector<std::string> grants;
};

// A first manifest for the project in `root`: the tests that its files suggest, and what its
// blackbox.toml and .worktreeinclude say.
absl::StatusOr<Starter> StarterManifest(const fs::path& root);

// `text` with `pattern` added to egress.allow, and its comments and layout kept.
absl::StatusOr<std::string> WithAllowedHost(std::string_view text, std::string_view pattern);

}  // namespace agentbox
