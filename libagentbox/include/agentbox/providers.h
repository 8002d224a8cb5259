#pragma once

// Where models' APIs are, once the variables that agents follow have had their say.

#include "agentbox/export.h"
#include "agentbox/manifest.h"
#include "agentbox/state.h"

namespace agentbox {

// `project` with each provider's `url` as a run would find it now: from its `url_from`, in the
// environment or among the stored secrets. A variable that would stop a run becomes a warning, and
// a provider whose variable holds no usable URL is left with none. Safe on any thread.
AGENTBOX_EXPORT Project WithProviderVariables(Project project, const State& state);

}  // namespace agentbox
