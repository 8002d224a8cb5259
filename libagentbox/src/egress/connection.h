#pragma once

#include "base/fd.h"
#include "egress/authorizer.h"

namespace agentbox {

// Serves one client from the box to the end: a proxy request if it came to the proxy port, and
// otherwise a connection to whatever its destination address stands for.
void ServeClient(EgressAuthorizer& authorizer, UniqueFd client);

}  // namespace agentbox
