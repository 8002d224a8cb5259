#pragma once

// Writing manifests, as opposed to reading them.

#include "agentbox/manifest.h"
#include "base/files.h"

namespace agentbox {

// What a project's file is laid over.
Manifest UsersManifest();

struct Starter {
  std::string text;
  // Those that we chose. What was carried over from the project's files still needs trust.
  Strings grants;
};

// A first manifest for the project in `root`: the tests that its files suggest, and what its
// blackbox.toml and .worktreeinclude say.
absl::StatusOr<Starter> StarterManifest(const fs::path& root);

// `text` with `pattern` added to egress.allow, and its comments and layout kept.
absl::StatusOr<std::string> WithAllowedHost(std::string_view text, std::string_view pattern);

// How a project is tested, as far as its files tell.
struct TestPlan {
  std::string command;
  std::string setup = {};
  std::string recipe = {};  // What the set-up needs to reach.
  Strings programs = {};    // Those that the commands start indirectly.
};

TestPlan DetectTests(const fs::path& root);

// The text of a project's file; empty if it is missing or no regular file.
std::string ProjectText(const fs::path& file);

}  // namespace agentbox
