#pragma once

#include "api/app.h"
#include "api/log.h"
#include "base/stop.h"

namespace agentbox {

// Keeps a WebSocket to a host project until `stop` is raised. Agent events go out, and what comes
// in is recorded and passed to subscribers and running tasks. `url` is in its http form.
void LinkToHost(App& app, Log& log, const std::string& url, const StopToken& stop);

}  // namespace agentbox
