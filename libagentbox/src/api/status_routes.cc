// Probes, metrics, and who this server is.

#include "agentbox/server.h"
#include "agentbox/version.h"
#include "api/app.h"
#include "base/encoding.h"
#include "base/timestamp.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

constexpr std::array kSlots = {Slot::kMemory, Slot::kPods, Slot::kBeads, Slot::kEvents,
                               Slot::kOrchestrator};

double Uptime(const App& app) {
  return static_cast<double>(absl::ToInt64Milliseconds(absl::Now() - app.started)) / 1000;
}

std::string Checksum(const App& app) { return Sha256Hex(app.runtime.project().manifest.ToJson()); }

// Each slot is asked for something that is not there.
Json Health(const App& app) {
  const Slots& slots = app.runtime.slots();
  const std::array answers = {slots.memory().Get("health").status(),
                              slots.pods().Read("/health").status(),
                              slots.beads().Show("health").status(), slots.events().End().status(),
                              slots.orchestrator().Poll("health").status()};
  Json health = Json::Object();
  for (size_t i = 0; i < kSlots.size(); ++i) {
    const char* state = answers[i].ok() || absl::IsNotFound(answers[i]) ? "healthy" : "degraded";
    health.Set(SlotName(kSlots[i]),
               RuntimeAccess::BackendsOf(app.runtime)->CheckOn(kSlots[i]).ok() ? state : "off");
  }
  return health;
}

Strings Degraded(const Json& health) {
  Strings names;
  for (const auto& [name, state] : health.members()) {
    if (state.str() == "degraded") names.push_back(name);
  }
  return names;
}

absl::StatusOr<Reply> Live(Call& call) {
  return TextReply(Cat(R"({"live":true,"uptime":)", Json(Uptime(call.app)).Canonical(), '}'));
}

absl::StatusOr<Reply> Ready(Call& call) {
  const Strings missing = Degraded(Health(call.app));
  if (missing.empty()) {
    return ObjectReply({{"ready", true},
                        {"since", FormatTimestamp(call.app.started)},
                        {"requirements", Json::Array{"adapters:healthy"}}});
  }
  Reply reply =
      ObjectReply({{"ready", false}, {"reason", "a slot does not answer"}, {"missing", missing}});
  reply.status = 503;
  return reply;
}

absl::StatusOr<Reply> Healthy(Call& call) {
  const Json health = Health(call.app);
  return ObjectReply({{"status", Degraded(health).empty() ? "ok" : "degraded"},
                      {"uptime", Uptime(call.app)},
                      {"image_hash", Json()},
                      {"manifest_checksum", Checksum(call.app)},
                      {"adapters", health}});
}

absl::StatusOr<Reply> Meta(Call& call) {
  const Runtime& runtime = call.app.runtime;
  Json versions = Json::Object();
  Json adapters = Json::Object();
  for (const Slot slot : kSlots) {
    versions.Set(SlotName(slot), "1.0.0");
    adapters.Set(SlotName(slot), RuntimeAccess::BackendsOf(runtime)->chosen(slot));
  }
  return ObjectReply(
      {{"version", Version()},
       {"did", runtime.identity().did()},
       {"image_hash", Json()},
       {"manifest_checksum", Checksum(call.app)},
       {"federation_mode", runtime.project().manifest.federation.client ? "client" : "standalone"},
       {"adapter_contract_versions", versions},
       {"adapter_impls", adapters}});
}

absl::StatusOr<Reply> Metrics(Call& call) {
  ABX_LET(std::string text, call.app.runtime.Metrics());
  return TextReply(std::move(text), "text/plain; version=0.0.4");
}

absl::StatusOr<Reply> Document(Call& call) {
  const PublicKey& key = call.app.runtime.identity().public_key();
  if (!call["file"].is_null() && call["file"].str() != key.hex() + ".json")
    return NotFound("only this server's own DID is described here");
  const Json pod = Json::Object({{"id", key.did() + "#pod"},
                                 {"type", "SolidStorage"},
                                 {"serviceEndpoint", call.caller.origin + "/pods/"}});
  return JsonReply(Parsed(key.DidDocument()).Set("service", Json::Array{pod}),
                   "application/did+ld+json");
}

absl::StatusOr<Reply> Description(Call& /*call*/) { return TextReply(Server::OpenApi()); }

// clang-format off
constexpr auto kStatusRoutes = std::to_array<Route>({
  {"GET", "/livez", "public", "Whether the server runs", "", "live:b uptime:r", Live},
  {"GET", "/ready", "public", "Whether every slot that is on answers; if not, 503", "", "ready:b since:s requirements:a", Ready},
  {"GET", "/health", "public", "The state of each slot", "", "status:s uptime:r image_hash?:s manifest_checksum:s adapters:o", Healthy},
  {"GET", "/v1/meta", "public", "Versions and adapters", "",
   "version:s did:s image_hash?:s manifest_checksum:s federation_mode:s adapter_contract_versions:o adapter_impls:o", Meta},
  {"GET", "/.well-known/did.json", "public", "The DID document", "", "=application/did+ld+json", Document},
  {"GET", "/.well-known/did/nostr/{file}", "public", "The same, as HEX.json", "", "=application/did+ld+json", Document},
  {"GET", "/metrics", "owner", "Metrics for Prometheus, if they are on", "", "=text/plain", Metrics},
  {"GET", "/openapi.json", "owner", "This description", "", "openapi:s info:o paths:o components:o security:a", Description},
});
// clang-format on

}  // namespace

std::span<const Route> StatusRoutes() { return kStatusRoutes; }

}  // namespace agentbox
