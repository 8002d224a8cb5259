#pragma once

#include <string>

#include "agentbox/manifest.h"
#include "agentbox/runs.h"
#include "agentbox/state.h"
#include "base/files.h"
#include "journal/journal_impl.h"
#include "run/attendant.h"

namespace agentbox {

class Telemetry;

struct Runs::Context {
  // OK if work may start: the manifest is valid, and trusted.
  absl::Status CheckReady() const;
  fs::path RunDirectory(std::string_view id) const { return state.directory() / "runs" / id; }

  Project project;
  State state;
  Journal journal;
  std::string accepted_digest;
  std::shared_ptr<Telemetry> telemetry;
  RunServices services;
};

inline constexpr std::string_view kWorkerKeyName = "AGENTBOX_WORKER_KEY";
inline constexpr size_t kMaxSecretBytes = size_t{64} << 10;

// The file in the secret store that holds `name`.
absl::StatusOr<fs::path> SecretFile(const State& state, std::string_view name);
// The file of that name in AGENTBOX_SECRETS, where a container or a cluster keeps secrets.
std::optional<std::string> MountedSecret(const std::string& name);
// That, or else the variable of that name, or else the stored secret; empty if there is neither.
std::string NamedSecret(const State& state, const std::string& name);
// The same, but FailedPrecondition if there is none.
absl::StatusOr<std::string> RequiredSecret(const State& state, const std::string& name);

}  // namespace agentbox
