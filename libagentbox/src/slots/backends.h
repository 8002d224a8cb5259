#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agentbox/slots.h"
#include "run/context.h"
#include "slots/event_feed.h"
#include "slots/service.h"
#include "slots/view.h"

namespace agentbox {

enum class Slot : uint8_t { kMemory, kPods, kBeads, kEvents, kOrchestrator };

std::string_view SlotName(Slot slot);

// One runtime's adapters. Each is made at its first use, and again after a failure. Safe on any
// thread.
class Backends {
 public:
  static std::shared_ptr<Backends> Create(std::shared_ptr<const Runs::Context> context, Runs runs,
                                          Adapters given);

  const Runs::Context& context() const { return *context_; }
  const Runs& runs() const { return runs_; }

  // The adapter's name.
  const std::string& chosen(Slot slot) const;
  // FailedPrecondition if the slot is off.
  absl::Status CheckOn(Slot slot) const;
  PrivacyFilter::Policy policy(Slot slot) const;
  // The stored secrets, and those that the manifest names.
  std::vector<std::string> KnownSecrets() const;

  // Each is valid while `view` and this are. A host's own adapter is given whole.
  absl::StatusOr<std::shared_ptr<MemoryAdapter>> memory(const View& view);
  absl::StatusOr<std::shared_ptr<PodAdapter>> pods(const View& view);
  absl::StatusOr<std::shared_ptr<BeadAdapter>> beads(const View& view);
  absl::StatusOr<OrchestratorAdapter*> orchestrator();
  // Each of these two is null if there is none.
  absl::StatusOr<EventFeed*> feed();
  absl::StatusOr<const Service*> embeddings();

 private:
  Backends(std::shared_ptr<const Runs::Context> context, Runs runs, Adapters given);

  template <typename Made, typename Make>
  absl::StatusOr<Made*> Once(std::shared_ptr<Made>& made, const Make& make);
  const Manifest& manifest() const { return context_->project.manifest; }
  absl::StatusOr<std::string> Secret(const std::string& name) const;
  absl::StatusOr<std::string> Connection() const;
  absl::StatusOr<Service> ServiceFor(Slot slot, const std::string& url) const;

  std::shared_ptr<const Runs::Context> context_;
  Runs runs_;
  AdapterChoices chosen_;
  std::mutex mutex_;
  Adapters adapters_;
  std::shared_ptr<EventFeed> feed_;
  std::shared_ptr<const Service> embeddings_;
};

}  // namespace agentbox
