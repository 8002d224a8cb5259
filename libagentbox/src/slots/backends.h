#pragma once

#include <mutex>

#include "agentbox/slots.h"
#include "project/trust.h"
#include "slots/built_in.h"
#include "slots/event_feed.h"
#include "slots/view.h"
#include "telemetry/telemetry.h"

namespace agentbox {

enum class Slot : uint8_t { kMemory, kPods, kBeads, kEvents, kOrchestrator };

std::string_view SlotName(Slot slot);

// One runtime's adapters. Each is made at its first use, and again after a failure. Safe on any
// thread.
class Backends {
 public:
  // Makes the orchestrator whose agents are runs: on a cluster, or else on this machine.
  using MakeOrchestrator = std::function<std::shared_ptr<OrchestratorAdapter>(bool cluster)>;

  static std::shared_ptr<Backends> Create(ProjectHandle project, State state, Journal journal,
                                          std::shared_ptr<Telemetry> telemetry, Adapters given,
                                          MakeOrchestrator orchestrator = {});

  const ProjectHandle& project() const { return project_; }
  const State& state() const { return state_; }
  const Journal& journal() const { return journal_; }
  Telemetry& telemetry() const { return *telemetry_; }

  // The adapter's name.
  const std::string& chosen(Slot slot) const;
  // FailedPrecondition if the slot is off.
  absl::Status CheckOn(Slot slot) const;
  PrivacyFilter::Policy policy(Slot slot) const;

  // Each is valid while `view` and this are. A host's own adapter is given whole.
  Made<MemoryAdapter> memory(const View& view);
  Made<PodAdapter> pods(const View& view);
  Made<BeadAdapter> beads(const View& view);
  Made<OrchestratorAdapter> orchestrator();
  // Each of these two is null if there is none.
  Made<EventFeed> feed();
  Made<const Service> embeddings();

 private:
  Backends(ProjectHandle project, State state, Journal journal,
           std::shared_ptr<Telemetry> telemetry, Adapters given, MakeOrchestrator orchestrator);

  template <typename T, typename Make>
  Made<T> Once(std::shared_ptr<T>& made, const Make& make);
  const Manifest& manifest() const { return project_->manifest; }

  absl::StatusOr<Service> ServiceFor(Slot slot, const std::string& url) const;

  ProjectHandle project_;
  State state_;
  Journal journal_;
  std::shared_ptr<Telemetry> telemetry_;
  MakeOrchestrator make_orchestrator_;
  AdapterChoices chosen_;
  std::mutex mutex_;
  Adapters adapters_;
  std::shared_ptr<EventFeed> feed_;
  std::shared_ptr<const Service> embeddings_;
};

}  // namespace agentbox
