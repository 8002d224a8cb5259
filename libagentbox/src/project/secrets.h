#pragma once

// Where secrets come from, and what no box may be shown.

#include "agentbox/state.h"
#include "base/files.h"

namespace agentbox {

inline constexpr std::string_view kWorkerKeyName = "AGENTBOX_WORKER_KEY";
inline constexpr size_t kMaxSecretBytes = size_t{64} << 10;

// The file in the secret store that holds `name`.
absl::StatusOr<fs::path> SecretFile(const State& state, std::string_view name);
// The file of that name in AGENTBOX_SECRETS, where a container or a cluster keeps secrets.
std::optional<std::string> MountedSecret(const std::string& name);
// That, or else the variable of that name, or else the stored secret; empty if there is neither.
std::string NamedSecret(const State& state, const std::string& name);
// The same, but FailedPrecondition if there is none. An empty `name` asks for nothing.
absl::StatusOr<std::string> RequiredSecret(const State& state, const std::string& name);

// The value of one that a manifest names.
absl::StatusOr<std::string> FetchSecret(const State& state, const std::string& name,
                                        const SecretSpec& spec);
// All that can be had of the stored ones, and of those that the manifest names.
Strings KnownSecrets(const Manifest& manifest, const State& state);
// The connection string for PostgreSQL.
absl::StatusOr<std::string> PostgresConnection(const Manifest& manifest, const State& state);

std::vector<fs::path> PrivatePaths(const State& state);

}  // namespace agentbox
