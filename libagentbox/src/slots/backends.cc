#include "slots/backends.h"

#include <unistd.h>

#include "project/secrets.h"

namespace agentbox {
namespace {

constexpr std::array kChoices = {&AdapterChoices::memory, &AdapterChoices::pods,
                                 &AdapterChoices::beads, &AdapterChoices::events,
                                 &AdapterChoices::orchestrator};
constexpr std::string_view kHosts = "host";

absl::Status Unknown(Slot slot, std::string_view name) {
  return Invalid("there is no ", SlotName(slot), " adapter '", name, "'");
}

}  // namespace

std::string_view SlotName(Slot slot) {
  return std::array{"memory", "pods", "beads", "events", "orchestrator"}[static_cast<size_t>(slot)];
}

std::shared_ptr<Backends> Backends::Create(ProjectHandle project, State state, Journal journal,
                                           std::shared_ptr<Telemetry> telemetry, Adapters given,
                                           MakeOrchestrator orchestrator) {
  // A forked child must neither wait for its parent's threads nor close its connections.
  return {new Backends(std::move(project), std::move(state), std::move(journal),
                       std::move(telemetry), std::move(given), std::move(orchestrator)),
          [owner = getpid()](Backends* backends) {
            if (getpid() == owner) delete backends;
          }};
}

Backends::Backends(ProjectHandle project, State state, Journal journal,
                   std::shared_ptr<Telemetry> telemetry, Adapters given,
                   MakeOrchestrator orchestrator)
    : project_(std::move(project)),
      state_(std::move(state)),
      journal_(std::move(journal)),
      telemetry_(std::move(telemetry)),
      make_orchestrator_(std::move(orchestrator)),
      chosen_(manifest().EffectiveAdapters()),
      adapters_(std::move(given)) {
  if (adapters_.memory) chosen_.memory = kHosts;
  if (adapters_.pods) chosen_.pods = kHosts;
  if (adapters_.beads) chosen_.beads = kHosts;
  if (adapters_.events) chosen_.events = kHosts;
  if (adapters_.orchestrator) chosen_.orchestrator = kHosts;
}

const std::string& Backends::chosen(Slot slot) const {
  return chosen_.*kChoices[static_cast<size_t>(slot)];
}

absl::Status Backends::CheckOn(Slot slot) const {
  if (chosen(slot) != "off") return absl::OkStatus();
  return Unready("the ", SlotName(slot), " slot is off; to use it, set adapters.", SlotName(slot),
                 " = \"local\" in agentbox.toml");
}

PrivacyFilter::Policy Backends::policy(Slot slot) const {
  const PrivacyFilter& filter = manifest().privacy_filter;
  return std::array{filter.memory, filter.pods, filter.beads, filter.events,
                    filter.orchestrator}[static_cast<size_t>(slot)];
}

absl::StatusOr<Service> Backends::ServiceFor(Slot slot, const std::string& url) const {
  const Federation& federation = manifest().federation;
  if (url.empty() && federation.external_url.empty()) {
    return Unready("the external ", SlotName(slot), " adapter needs a server; set federation.",
                   SlotName(slot), "_url in agentbox.toml");
  }
  Service::Access access;
  if (federation.sign_requests) {
    access.signer = journal_.identity();
  } else {
    ABX_LET(access.token, RequiredSecret(state_, federation.token_from));
  }
  return Service::Create(url.empty() ? federation.external_url : url, std::move(access));
}

template <typename T, typename Make>
Made<T> Backends::Once(std::shared_ptr<T>& made, const Make& make) {
  const std::lock_guard lock(mutex_);
  if (!made) {
    ABX_LET(made, make());
  }
  return made;
}

Made<MemoryAdapter> Backends::memory(const View& view) {
  if (chosen_.memory == kHosts && adapters_.memory) return adapters_.memory;
  const auto make = [this]() -> Made<MemoryAdapter> {
    if (chosen_.memory == "local") return LocalMemory(state_.directory() / "memory");
    if (chosen_.memory != "external-pg") return Unknown(Slot::kMemory, chosen_.memory);
    ABX_LET(const std::string connection, PostgresConnection(manifest(), state_));
    return PostgresMemory(connection);
  };
  ABX_LET(const auto whole, Once(adapters_.memory, make));
  return MemoryThrough(view, *whole);
}

Made<PodAdapter> Backends::pods(const View& view) {
  if (chosen_.pods == kHosts && adapters_.pods) return adapters_.pods;
  const auto make = [this]() -> Made<PodAdapter> {
    if (chosen_.pods == "local") return GitPods(state_.directory() / "pods");
    if (chosen_.pods != "external") return Unknown(Slot::kPods, chosen_.pods);
    ABX_LET(Service server, ServiceFor(Slot::kPods, manifest().federation.pods_url));
    return SolidPods(std::move(server));
  };
  ABX_LET(const auto whole, Once(adapters_.pods, make));
  return PodsThrough(view, *whole);
}

Made<BeadAdapter> Backends::beads(const View& view) {
  if (chosen_.beads == kHosts && adapters_.beads) return adapters_.beads;
  const auto make = [this]() -> Made<BeadAdapter> {
    if (chosen_.beads == "local") return LocalBeads(state_.directory() / "beads");
    if (chosen_.beads == "external-pg") {
      ABX_LET(const std::string connection, PostgresConnection(manifest(), state_));
      return PostgresBeads(connection);
    }
    if (chosen_.beads != "external") return Unknown(Slot::kBeads, chosen_.beads);
    ABX_LET(Service server, ServiceFor(Slot::kBeads, manifest().federation.beads_url));
    return HttpBeads(std::move(server));
  };
  ABX_LET(const auto whole, Once(adapters_.beads, make));
  return BeadsThrough(view, *whole);
}

Made<OrchestratorAdapter> Backends::orchestrator() {
  return Once(adapters_.orchestrator, [this]() -> Made<OrchestratorAdapter> {
    if (make_orchestrator_ && Has(std::array{"local", "slurm", "kubernetes"}, chosen_.orchestrator))
      return make_orchestrator_(chosen_.orchestrator != "local");
    if (chosen_.orchestrator != "stdio-bridge")
      return Unknown(Slot::kOrchestrator, chosen_.orchestrator);
    return StdioBridge(adapters_.bridge_input, adapters_.bridge_output);
  });
}

Made<EventFeed> Backends::feed() {
  if (chosen_.events == "local") return nullptr;
  return Once(feed_, [this]() -> Made<EventFeed> {
    const fs::path& directory = state_.directory();
    const StopSource stopping;
    std::string sink = chosen_.events;
    std::shared_ptr<EventAdapter> adapter = adapters_.events;
    if (chosen_.events == "local-jsonl") {
      ABX_LET(adapter, JsonlMirror(directory / "events"));
    } else if (chosen_.events == "external") {
      ABX_LET(Service server, ServiceFor(Slot::kEvents, manifest().federation.events_url));
      // The URL itself may be a secret, as a webhook's is.
      sink = Sha256Hex(server.UrlOf("")).substr(0, 16);
      server.StopAt(stopping.token());
      ABX_LET(adapter, HttpSink(std::move(server)));
    }
    if (!adapter) return Unknown(Slot::kEvents, chosen_.events);
    return EventFeed::Start(journal_, directory / "sinks" / sink, adapter, stopping);
  });
}

Made<const Service> Backends::embeddings() {
  if (manifest().embeddings.url.empty()) return nullptr;
  return Once(embeddings_, [this]() -> Made<const Service> {
    ABX_LET(const std::string key, RequiredSecret(state_, manifest().embeddings.key_from));
    std::string_view url = Trim(manifest().embeddings.url);
    if (url.ends_with("/embeddings")) url.remove_suffix(11);
    ABX_LET(Service service, Service::Create(url, {.token = key}));
    return std::make_shared<const Service>(std::move(service));
  });
}

}  // namespace agentbox
