#include "api/app.h"
#include "net/websocket_client.h"

namespace agentbox {
namespace {

absl::Status Take(App& app, std::string_view message) {
  Json event = Json::ParseOrNull(message, 32);
  if (!event["type"].is_string()) return absl::OkStatus();
  ABX_LET(
      const EventRecord record,
      app.runtime.slots().events().Dispatch(
          {.kind = Cat(kInboundKind), .payload = event.Set("direction", "inbound").Canonical()}));
  if (event["type"].str() == "user_interaction") app.tasks.Notify(record.event.payload);
  return absl::OkStatus();
}

// Ends only with an error. `next` moves past what has been sent.
absl::Status Converse(App& app, WebSocketClient& host, uint64_t& next, const StopToken& stop) {
  const FileWatch commits = app.hub.WatchJournal();
  while (true) {
    ABX_TRY(app.hub.CatchUp());
    uint64_t reached = next;
    const EventHub::Items items = app.hub.Read(reached, SIZE_MAX);
    for (const auto& item : items) {
      Json event = item->event.Without("action_type_name");
      event.Set("type", kActionKind).Set("direction", "outbound");
      if (item->is_action) ABX_TRY(host.Say(event.Canonical()));
      next = item->position + 1;
    }
    next = reached;
    ABX_LET(const std::optional<std::string> message, host.Hear(absl::ZeroDuration()));
    if (message) ABX_TRY(Take(app, *message));
    if (message || !items.empty()) continue;
    // It is Hear that pings a quiet host.
    const absl::Status waited = commits.Await(Deadline::After(absl::Seconds(10), stop), host.fd());
    if (!absl::IsDeadlineExceeded(waited)) ABX_TRY(waited);
  }
}

}  // namespace

void LinkToHost(App& app, const std::string& url, const StopToken& stop) {
  uint64_t next = app.hub.Latest(0).second;
  for (int delay = 250;; delay = std::min(2 * delay, 30000)) {
    absl::StatusOr<WebSocketClient> host = WebSocketClient::Connect(
        url, Deadline::After(absl::Seconds(10), stop), "vc-agent-events.v1");
    absl::Status ended = host.status();
    if (host.ok()) {
      app.log.Write("host.linked");
      const absl::Time began = absl::Now();
      ended = Converse(app, *host, next, stop);
      if (absl::Now() - began > absl::Seconds(5)) delay = 250;
    }
    app.log.Write("host.unlinked", Json::Object({{"why", Cat(ended.message())}}));
    if (!Deadline{stop}.Pause(absl::Milliseconds(delay))) return;
  }
}

}  // namespace agentbox
