#pragma once

// The adapters that a manifest can name.

#include "agentbox/slots.h"
#include "base/files.h"
#include "slots/service.h"

namespace agentbox {

template <typename Adapter>
using Made = absl::StatusOr<std::shared_ptr<Adapter>>;

// urn:agentbox:memory:SPACE.KEY. Where that would lose part of the key, a digest of it follows, so
// that no two memories share a name.
std::string MemoryUrn(std::string_view space, std::string_view key);
Made<MemoryAdapter> LocalMemory(const fs::path& directory);
Made<MemoryAdapter> PostgresMemory(const std::string& connection);

absl::Status NoResource(std::string_view path);
// Aborted unless `condition` holds for the resource at `path`, which has `etag` if it is there.
absl::Status CheckCondition(std::string_view path, const PodCondition& condition,
                            const std::optional<std::string>& etag);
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
