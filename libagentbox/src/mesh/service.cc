#include "mesh/service.h"

#include <poll.h>

#include "base/error.h"
#include "base/thread.h"
#include "inbox/card_store.h"

namespace agentbox {

absl::StatusOr<std::unique_ptr<MeshService>> MeshService::Start(const Mesh& mesh, const Log& log) {
  ABX_ASSIGN_OR_RETURN(const Node* node, Mesh::Impl::Of(mesh).node());

  auto service = std::make_unique<MeshService>(mesh, log);
  const MeshService* self = service.get();
  if (node->settings().relay.enabled) {
    const auto rejected = [log](const std::string& peer, std::string_view why) {
      log("rejected", Json::Object({{"peer", peer}, {"why", why}}));
    };
    ABX_ASSIGN_OR_RETURN(service->relay_, Relay::Start(*node, rejected));
  }
  for (const std::string& peer : node->Peers()) {
    ABX_ASSIGN_OR_RETURN(service->threads_.emplace_back(),
                         StartThread([=] { self->KeepLink(*node, peer); }));
  }
  ABX_ASSIGN_OR_RETURN(service->threads_.emplace_back(),
                       StartThread([=] { self->DoChores(*node); }));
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
  // This keeps the inbox's database open between looks.
  Inbox::Impl inbox(node.project, node.state);
  if (!node.approvers.empty()) inbox.All().IgnoreError();
  const uint64_t days = node.settings().relay.retention_days;
  const auto keep = [&node](const NostrEvent& event) {
    const bool lasting = event.pubkey == node.own || !event.Address().empty() ||
                         event.kind == kDeletionKind ||
                         (event.kind == kTestimonyKind && node.known.contains(event.pubkey));
    return lasting && !event.HasExpired(NowSeconds());
  };
  absl::Status last;
  for (absl::Time swept = absl::InfinitePast();
       Deadline{stop_.token()}.Pause(absl::Milliseconds(last.ok() ? 100 : 1000));) {
    absl::Status status = PublishRequests(node);
    status.Update(HeedArrivals(node));
    if (days > 0 && absl::Now() - swept > absl::Hours(1)) {
      swept = absl::Now();
      status.Update(
          node.store.Sweep(NowSeconds() - std::min(NowSeconds(), days * 24 * 3600), keep));
    }
    if (!status.ok() && status != last)
      log_("mesh.trouble", Json::Object({{"why", Cat(status.message())}}));
    last = status;
  }
}

}  // namespace agentbox
