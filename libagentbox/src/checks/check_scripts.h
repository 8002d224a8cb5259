#pragma once

#include "agentbox/result.h"
#include "workspace/git.h"

namespace agentbox {

// The files that say what `step` does and that say something else in the tree `after`: the scripts
// that it starts, the recipes that it names in make, npm and their like, and what those hand over
// to. A program whose output is captured is taken as the thing under test.
Strings ChangedScripts(const Git& git, const std::string& before, const std::string& after,
                       const CheckResult& step);

}  // namespace agentbox
