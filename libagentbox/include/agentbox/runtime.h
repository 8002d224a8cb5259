#pragma once

// Joins a project, the user's state and a key.
//
//   auto runtime = Runtime::Open({.project = "."});
//   auto run = runtime->runs().Start({.agent = "codex", .task = "Fix the parser"});
//   auto result = run->Wait();
//   auto receipt = runtime->runs().Export(result->id);

#include <filesystem>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/identity.h"
#include "agentbox/image.h"
#include "agentbox/inbox.h"
#include "agentbox/journal.h"
#include "agentbox/manifest.h"
#include "agentbox/mesh.h"
#include "agentbox/payments.h"
#include "agentbox/runs.h"
#include "agentbox/slots.h"
#include "agentbox/state.h"
#include "agentbox/toolbox.h"

namespace agentbox {

struct RuntimeOptions {
  std::filesystem::path project = ".";
  std::filesystem::path state = {};          // As for State::Locate.
  std::filesystem::path manifest_file = {};  // As for Project::Load.
  // Configuration made in code. It replaces every file, and needs no trust.
  std::optional<Manifest> manifest = {};
  // A Project::digest to accept for this runtime alone, as CI needs.
  std::string trust = {};
  std::optional<Identity> identity = {};  // Unset means State::LoadIdentity.
  Adapters adapters = {};
};

// A handle: cheap to copy and safe on any thread. Any number may share one state directory, in one
// process or many. A forked child must Open its own.
class AGENTBOX_EXPORT Runtime {
 public:
  // Reads the manifest once. One that is broken or not trusted is an error only when work is
  // started, so that the record can always be read.
  static absl::StatusOr<Runtime> Open(const RuntimeOptions& options = {});

  const Runs& runs() const { return runs_; }
  // The slots as the owner uses them, and as someone does to whom the owner gave a mandate. That is
  // checked at every call.
  const Slots& slots() const { return slots_; }
  Slots SlotsFor(const Actor& actor) const;
  // The agents' tools with the owner's rights. PermissionDenied if the manifest is not trusted.
  absl::StatusOr<Toolbox> OpenToolbox(const ToolboxOptions& options = {}) const;
  Images images() const;
  Inbox inbox() const;
  Mesh mesh() const;
  Payments payments() const;
  // What this runtime has counted, in Prometheus's text format. NotFound unless the manifest turns
  // that on.
  absl::StatusOr<std::string> Metrics() const;
  const Project& project() const;
  const State& state() const;
  const Journal& journal() const;
  const Identity& identity() const;

 private:
  friend class RuntimeAccess;
  Runtime(Runs runs, Slots slots) : runs_(std::move(runs)), slots_(std::move(slots)) {}

  Runs runs_;
  Slots slots_;
};

}  // namespace agentbox
