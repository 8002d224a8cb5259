// Agent events, in the ecosystem's shapes, kept in the events slot.

#include "api/app.h"
#include "base/unicode.h"
#include "net/websocket.h"

namespace agentbox {
namespace {

constexpr std::array<std::string_view, 6> kActions = {"query",  "update", "create",
                                                      "delete", "link",   "transform"};

int64_t Millis() { return absl::ToUnixMillis(absl::Now()); }

// A name becomes a number by the ecosystem's hash of its UTF-16 units.
absl::StatusOr<uint64_t> NodeId(const Json& id) {
  if (const std::optional<uint64_t> number = id.count()) return *number;
  if (!id.is_string())
    return Invalid("source_agent_id and target_node_id are each a name or a whole number");
  uint32_t hash = 0;
  for (std::string_view text = id.str(); !text.empty();) {
    const auto rune = DecodeRune(text);
    const auto code = static_cast<uint32_t>(rune.value);
    if (code > 0xffff) hash = (31 * hash) + 0xd800 + ((code - 0x10000) >> 10);
    hash = (31 * hash) + (code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
    text.remove_prefix(std::max<size_t>(rune.size, 1));
  }
  return static_cast<uint64_t>(std::abs(int64_t{static_cast<int32_t>(hash)}));
}

absl::StatusOr<Json> ActionFrom(const Json& given, const Caller& caller) {
  ABX_LET(const uint64_t source, NodeId(given["source_agent_id"]));
  ABX_LET(const uint64_t target, NodeId(given["target_node_id"]));
  const uint64_t action = given["action_type"].count().value_or(static_cast<uint64_t>(
      std::ranges::find(kActions, Lower(given["action_type"].str())) - kActions.begin()));
  if (action >= kActions.size())
    return Invalid("action_type is 0 to 5, or one of ", Join(kActions, ", "));
  const Json& claimed = given["source_urn"];
  if (!caller.did.empty() && !claimed.is_null() && claimed.str() != caller.did)
    return Refused("source_urn must be the signer's own DID");
  return Json::Object(
      {{"version", 3},
       {"source_agent_id", source},
       {"target_node_id", target},
       {"action_type", action},
       {"action_type_name", kActions[action]},
       {"duration_ms", given["duration_ms"].count().value_or(100)},
       {"source_urn", caller.did.empty() ? claimed : Json(caller.did)},
       {"target_urn", given["target_urn"]},
       {"pubkey", OrNull(caller.did.substr(caller.did.rfind(':') + 1))},
       {"metadata", given["metadata"].is_null() ? Json::Object() : given["metadata"]}});
}

absl::StatusOr<Json::Array> EmitAll(const Call& call, const Json::Array& given) {
  if (given.size() > 1000) return TooLarge("that is more than the limit of 1,000 events at once");
  Strings payloads;
  for (const Json& each : given) {
    ABX_LET(const Json action, ActionFrom(each, call.caller));
    payloads.push_back(action.Canonical());
  }
  Json::Array ids;
  for (const std::string& payload : payloads) {
    ABX_LET(const EventRecord record,
            call.slots().events().Dispatch({.kind = Cat(kActionKind), .payload = payload}));
    ids.emplace_back(record.position);
    ++call.app.hub.emitted;
  }
  return ids;
}

absl::StatusOr<Reply> Emit(Call& call) {
  ABX_LET(const Json::Array ids, EmitAll(call, {call.given}));
  return ObjectReply({{"success", true},
                      {"event_id", ids[0]},
                      {"broadcast_count", call.app.hub.subscribers.load()}});
}

absl::StatusOr<Reply> EmitBatch(Call& call) {
  ABX_LET(const Json::Array ids, EmitAll(call, call["events"].items()));
  return ObjectReply({{"success", true},
                      {"event_ids", ids},
                      {"count", ids.size()},
                      {"broadcast_count", call.app.hub.subscribers.load()}});
}

absl::StatusOr<Reply> List(Call& call) {
  EventHub& hub = call.app.hub;
  ABX_LET(const Page page, Page::Of(call, SIZE_MAX / 2));
  const size_t most = page.end - page.first;
  ABX_TRY(hub.CatchUp());
  auto [items, next] = hub.Latest(most);
  if (const std::optional<uint64_t> cursor = call["cursor"].count())
    items = hub.Read(next = *cursor, most);
  Json::Array events;
  for (const auto& item : items) {
    if (item->is_action && item->event["timestamp"].count() > call["since"].count())
      events.push_back(item->event);
  }
  return ObjectReply(
      {{"events", events}, {"count", events.size()}, {"timestamp", Millis()}, {"next", next}});
}

absl::StatusOr<Reply> Status(Call& call) {
  EventHub& hub = call.app.hub;
  ABX_TRY(hub.CatchUp());
  return ObjectReply({{"connected_clients", hub.subscribers.load()},
                      {"buffer_size", hub.Latest(SIZE_MAX).first.size()},
                      {"total_events_emitted", hub.emitted.load()}});
}

std::string Message(std::initializer_list<Json::Member> members) {
  return Frame(Opcode::kText, Json::Object(members).Canonical());
}

class Subscription : public Feed {
 public:
  Subscription(EventHub& hub, uint64_t next) : hub_(hub), next_(next) { hub_.CountSubscriber(); }
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() override { --hub_.subscribers; }

  bool Pull(std::string& out) override {
    for (const auto& item : hub_.Read(next_, SIZE_MAX)) out += item->frame;
    return true;
  }

  void Hear(std::string_view message, std::string& out) override {
    const Json said = Json::ParseOrNull(message);
    if (said["type"].str() == "ping") out += Message({{"type", "pong"}, {"timestamp", Millis()}});
    // No filter is applied, and the answer says so.
    if (said["type"].str() == "configure")
      out += Message({{"type", "configured"}, {"filters", Json::Object()}});
  }

 private:
  EventHub& hub_;
  uint64_t next_;
};

absl::StatusOr<Reply> Subscribe(Call& call) {
  const std::string key = call.head.Get("Sec-WebSocket-Key");
  if (key.empty() || Lower(call.head.Get("Upgrade")) != "websocket" ||
      call.head.Get("Sec-WebSocket-Version") != "13")
    return Problem(426, "upgrade-required", "this route is a WebSocket, of version 13");
  EventHub& hub = call.app.hub;
  ABX_TRY(hub.CatchUp());
  const auto [latest, end] = hub.Latest(50);
  const std::optional<uint64_t> after = call["after"].count();
  Reply reply{.status = 101,
              .fields = {{"Upgrade", "websocket"},
                         {"Connection", "Upgrade"},
                         {"Sec-WebSocket-Accept", WebSocketAccept(key)}},
              .body = Message({{"type", "connected"},
                               {"protocol", "json"},
                               {"version", "2.0.0"},
                               {"timestamp", Millis()},
                               {"message_type", 35},
                               {"filters", Json::Object()}}),
              .feed = std::make_shared<Subscription>(hub, after ? *after + 1 : end)};
  Json::Array events;
  for (const auto& item : latest) events.push_back(item->event);
  if (!after && !events.empty())
    reply.body += Message({{"type", "history"}, {"events", events}, {"count", events.size()}});
  return reply;
}

absl::StatusOr<Reply> Dispatch(Call& call) {
  App& app = call.app;
  const std::string given = call.head.Get("Idempotency-Key").substr(0, 256);
  const std::string key = Cat(call.caller.did, ' ', given);
  if (const std::lock_guard lock(app.mutex); app.repeats.contains(key))
    return TextReply(app.repeats[key]);
  ABX_LET(const EventRecord record,
          call.slots().events().Dispatch({call.Text("kind"), call["payload"].Canonical(),
                                          call.Text("session_id"), call.Text("execution_id")}));
  std::string answer =
      Json::Object({{"urn", record.urn}, {"position", record.position}}).Canonical();
  if (const std::lock_guard lock(app.mutex); !given.empty()) {
    if (app.repeats.size() >= 4096) app.repeats.clear();
    app.repeats[key] = answer;
  }
  return TextReply(std::move(answer));
}

// clang-format off
constexpr auto kEventRoutes = std::to_array<Route>({
  {"GET", "/v1/agent-events", "events:read", "The latest agent events, or those from a cursor on",
   "limit?:n cursor?:n since?:n", "events:a count:n timestamp:n next:n", List},
  {"POST", "/v1/agent-events/emit", "events:write", "Records an agent event",
   "source_agent_id:* target_node_id:* action_type:* duration_ms?:n metadata?:o source_urn?:s target_urn?:s",
   "success:b event_id:n broadcast_count:n", Emit},
  {"POST", "/v1/agent-events/batch", "events:write", "Records several", "events:a",
   "success:b event_ids:a count:n broadcast_count:n", EmitBatch},
  {"GET", "/v1/agent-events/status", "events:read", "Counts subscribers and events", "",
   "connected_clients:n buffer_size:n total_events_emitted:n", Status},
  {"GET", "/v1/agent-events/stream", "events:read", "A WebSocket of events, which resumes after a given id",
   "after?:n", "", Subscribe, 101},
  {"POST", "/v1/events", "events:write", "Records any event; this is the address for an external events adapter",
   "kind:s payload?:* session_id?:s execution_id?:s", "urn:s position:n", Dispatch, 201},
});
// clang-format on

}  // namespace

std::span<const Route> EventRoutes() { return kEventRoutes; }

}  // namespace agentbox
