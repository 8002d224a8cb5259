#pragma once

#include "agentbox/manifest.h"
#include "base/files.h"

namespace agentbox {

struct Reach {
  EgressPolicy egress;
  std::map<std::string, std::string>
      env;  // Tells the box's package managers of the user's mirrors.
  std::map<std::string, std::string> home_files = {};  // So do these.
  Strings secrets = {};                                // The mirrors' credentials.
  std::map<std::string, std::string> share = {};       // These two are as in Recipe.
  std::map<std::string, Strings> args = {};
};

// The manifest's egress with its recipes spelled out, and each pattern once, in its plain form.
absl::StatusOr<Reach> ExpandRecipes(const Manifest& manifest);

// The same, with what verify.setup may reach besides.
absl::StatusOr<Reach> ExpandSetupRecipes(Manifest manifest);

// `path` with a leading "~" replaced.
fs::path ExpandHome(std::string_view path);

}  // namespace agentbox
