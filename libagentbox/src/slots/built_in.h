#pragma once

// The adapters that a manifest can name.

#include <memory>
#include <string>

#include "agentbox/slots.h"
#include "base/files.h"
#include "slots/service.h"

namespace agentbox {

template <typename Adapter>
using Made = absl::StatusOr<std::shared_ptr<Adapter>>;

Made<MemoryAdapter> LocalMemory(const fs::path& directory);
Made<MemoryAdapter> PostgresMemory(const std::string& connection);

Made<PodAdapter> GitPods(const fs::path& directory);
Made<PodAdapter> SolidPods(Service server);

Made<BeadAdapter> LocalBeads(const fs::path& directory);
Made<BeadAdapter> PostgresBeads(const std::string& connection);
Made<BeadAdapter> HttpBeads(Service server);

Made<EventAdapter> JsonlMirror(const fs::path& directory);
Made<EventAdapter> HttpSink(Service server);

// Before a run's id, this names its agent.
inline constexpr std::string_view kAgentPrefix = "urn:agentbox:agent:run-";
Made<OrchestratorAdapter> StdioBridge(int input, int output);

}  // namespace agentbox
