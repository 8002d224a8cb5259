#include "mesh/service.h"

#include "base/thread.h"

namespace agentbox {

absl::StatusOr<std::unique_ptr<MeshService>> MeshService::Start(const Mesh& mesh, const Log& log) {
  ABX_LET(const Node* node, Mesh::Impl::Of(mesh).node());

  auto service = std::make_unique<MeshService>(mesh, log);
  const MeshService* self = service.get();
  if (node->settings().relay.enabled) {
    const auto rejected = [log](const std::string& peer, std::string_view why) {
      log("rejected", Json::Object({{"peer", peer}, {"why", why}}));
    };
    ABX_LET(service->relay_, Relay::Start(*node, rejected));
  }
  for (const std::string& peer : node->Peers()) {
    ABX_LET(service->threads_.emplace_back(), StartThread([=] { self->KeepLink(*node, peer); }));
  }
  ABX_LET(service->threads_.emplace_back(), StartThread([=] { self->DoChores(*node); }));
  return service;
}

void MeshService::KeepLink(const Node& node, const std::string& peer) const {
  for (int delay = 0; Deadline{stop_.token()}.Pause(absl::Milliseconds(delay));) {
    const absl::Time began = absl::Now();
    const absl::Status ended =
        ExchangeWith(node, peer, {.stop = stop_.token()}, [] { return false; });
    log_("peer.unlinked", Json::Object({{"peer", peer}, {"why", Cat(ended.message())}}));
    delay = absl::Now() - began > absl::Seconds(5) ? 250 : std::clamp(2 * delay, 250, 30000);
  }
}

void MeshService::DoChores(const Node& node) const {
  Inbox::Impl inbox(node.project, node.state);
  FileWatch changes;
  node.store.Notify(changes);
  const uint64_t days = node.settings().relay.retention_days;
  const auto keep = [&node](const NostrEvent& event) {
    const bool lasting = event.pubkey == node.own || !event.Address().empty() ||
                         event.kind == kDeletionKind ||
                         (event.kind == kCountersignatureKind && node.known.contains(event.pubkey));
    return lasting && !event.HasExpired(NowSeconds());
  };
  const Deadline running{stop_.token()};
  absl::Status last;
  for (absl::Time sweep_at = absl::InfinitePast(); !stop_.stopped();) {
    absl::StatusOr<size_t> cards = 0;
    absl::Status status;
    if (!node.approvers.empty()) {
      status = inbox.Notify(changes);
      cards = PublishRequests(node, inbox);
    }
    status.Update(cards.status());
    status.Update(HandleArrivals(node, running));
    if (absl::Now() >= sweep_at) {
      sweep_at = absl::Now() + absl::Hours(1);
      const uint64_t before = NowSeconds() - std::min(NowSeconds(), days * 24 * 3600);
      if (days > 0) status.Update(node.store.Sweep(before, keep));
    }
    if (!status.ok() && status != last && !stop_.stopped())
      log_("mesh.trouble", Json::Object({{"why", Cat(status.message())}}));
    last = status;
    // Each round commits its cursors, so a busy relay's events are dealt with in batches.
    running.Pause(absl::Milliseconds(status.ok() ? 100 : 1000));
    // A card that expires, or whose asker dies, changes no file.
    const absl::Duration idle = cards.value_or(0) > 0 ? absl::Seconds(1) : sweep_at - absl::Now();
    if (status.ok()) changes.Await(running.Within(idle)).IgnoreError();
  }
}

}  // namespace agentbox
