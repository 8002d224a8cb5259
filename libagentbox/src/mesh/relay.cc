#include "mesh/relay.h"

#include "agentbox/version.h"
#include "base/crypto.h"
#include "base/encoding.h"
#include "base/thread.h"
#include "net/host.h"
#include "net/websocket.h"

namespace agentbox {
namespace {

constexpr size_t kMaxQueuedBytes = size_t{32} << 20;
constexpr size_t kMaxNewsBytes = size_t{16} << 20;
constexpr size_t kNewsAtOnce = 256;

Reply Public(const Json& body, const char* type) {
  return {.fields = {{"Content-Type", type},
                     {"Access-Control-Allow-Origin", "*"},
                     {"Access-Control-Allow-Headers", "*"},
                     {"Access-Control-Allow-Methods", "GET"},
                     {"X-Content-Type-Options", "nosniff"}},
          .body = body.Canonical()};
}

std::string AnswerTo(const NostrEvent& event, EventStore::Fate fate) {
  constexpr std::array kWords = {"", "duplicate: it is here already",
                                 "duplicate: a newer one is here",
                                 "blocked: its author has deleted it"};
  return Acknowledgement(event.id, fate != EventStore::Fate::kDeleted,
                         kWords[static_cast<size_t>(fate)]);
}

}  // namespace

std::string Acknowledgement(std::string_view id, bool accepted, std::string_view why) {
  return Frame(Opcode::kText, Cat(R"(["OK",")", id, accepted ? "\",true," : "\",false,",
                                  Json(why).Canonical(), ']'));
}

absl::StatusOr<std::unique_ptr<Relay>> Relay::Start(const Node& node,
                                                    HttpServer::OnRejected on_rejected) {
  const RelaySettings& settings = node.settings().relay;
  const std::optional<Endpoint> address =
      Endpoint::Parse(settings.bind, static_cast<uint16_t>(settings.port));
  if (!address) return Invalid("mesh.relay.bind must be an address, such as 127.0.0.1");
  ABX_LET(Flag queued, Flag::Create());
  auto relay = std::make_unique<Relay>(node, std::move(queued));
  node.store.Notify(relay->commits_);
  relay->names_["_"] = node.own;
  for (const auto& [name, text] : settings.names) {
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(text);
    ABX_TRY(Explain("mesh.relay.names." + name, key.status()));
    relay->names_[Lower(name)] = key->hex();
  }
  ABX_LET(relay->followed_, node.store.Last());
  std::vector<UniqueFd> listeners(1);
  ABX_LET(listeners[0], Listen(*address));
  const auto route = [self = relay.get()](const Arrival& arrival) {
    return self->Respond(arrival.head);
  };
  ABX_LET(relay->http_, HttpServer::Start(std::move(listeners), route, std::move(on_rejected)));
  ABX_LET(relay->writer_, StartThread([self = relay.get()] { self->Write(); }));
  return relay;
}

Relay::~Relay() {
  stop_.Stop();
  writer_ = {};
  http_.reset();
}

Json Relay::Describe() const {
  const RelaySettings& settings = node_.settings().relay;
  return Json::Object(
      {{"name", "agentbox"},
       {"pubkey", node_.own},
       {"self", node_.own},
       {"software", "libagentbox"},
       {"version", Version()},
       {"supported_nips", Json::Array{1, 5, 9, 11, 40, 42}},
       {"limitation", Json::Object({{"max_message_length", settings.max_event_bytes},
                                    {"max_subscriptions", 32},
                                    {"max_subid_length", 64},
                                    {"max_limit", Filter::kMaxLimit},
                                    {"default_limit", Filter::kUsualLimit},
                                    {"max_event_tags", NostrEvent::kMaxTags},
                                    {"restricted_writes", !settings.admits_anyone}})}});
}

Reply Relay::Respond(const HttpHead& head) {
  const RelaySettings& settings = node_.settings().relay;
  if (std::string_view query = head.target; Consume(query, "/.well-known/nostr.json")) {
    const std::string wanted =
        Consume(query, "?name=") ? Lower(PercentDecode(query.substr(0, query.find('&')))) : "_";
    Json found = Json::Object({{"names", Json::Object()}});
    if (const auto name = names_.find(wanted); name != names_.end()) {
      found.Set("names", Json::Object({{wanted, name->second}}));
      if (!settings.public_url.empty())
        found.Set("relays", Json::Object({{name->second, Json::Array{settings.public_url}}}));
    }
    return Public(found, "application/json");
  }
  const std::string key = head.Get("Sec-WebSocket-Key");
  if (key.empty() || Lower(head.Get("Upgrade")) != "websocket")
    return Public(Describe(), "application/nostr+json");
  const absl::StatusOr<std::string> random = RandomHex(16);
  if (!random.ok()) return Problem(503, "unavailable", Cat(random.status().message()));
  // Never the request's own Host, with which a proof for another relay could be passed on to us.
  const std::string host = settings.public_url.empty()
                               ? Cat("ws://", settings.bind, ':', settings.port)
                               : settings.public_url;
  return {.status = 101,
          .fields = {{"Upgrade", "websocket"},
                     {"Connection", "Upgrade"},
                     {"Sec-WebSocket-Accept", WebSocketAccept(key)}},
          .body = Frame(Opcode::kText, Json(Json::Array{"AUTH", *random}).Canonical()),
          .feed = NewRelayConnection(*this, host, *random)};
}

bool Relay::Enqueue(NostrEvent event, size_t bytes, const Mailbox& client) {
  const std::lock_guard lock(mutex_);
  if (queued_bytes_ > kMaxQueuedBytes) return false;
  queued_bytes_ += bytes;
  events_.push_back(std::move(event));
  senders_.push_back(client);
  if (events_.size() == 1) queued_.Raise();
  return true;
}

void Relay::Announce(News news) {
  const std::lock_guard lock(mutex_);
  news_bytes_ += news.json.size();
  news_.push_back(std::make_shared<const News>(std::move(news)));
  for (; news_bytes_ > kMaxNewsBytes; news_.pop_front(), ++first_news_)
    news_bytes_ -= news_.front()->json.size();
}

uint64_t Relay::end_of_news() {
  const std::lock_guard lock(mutex_);
  return first_news_ + news_.size();
}

std::optional<std::vector<std::shared_ptr<const Relay::News>>> Relay::Collect(const Mailbox& client,
                                                                              uint64_t& next,
                                                                              std::string& out) {
  const std::lock_guard lock(mutex_);
  out += std::exchange(*client, {});
  std::vector<std::shared_ptr<const News>> some;
  if (next == UINT64_MAX) return some;
  if (next < first_news_) return std::nullopt;
  for (; next < first_news_ + news_.size() && some.size() < kNewsAtOnce; ++next)
    some.push_back(news_[next - first_news_]);
  return some;
}

// Other threads and processes add to the store too. Returns whether there was news.
bool Relay::FollowStore() {
  // In this order: one who starts to listen later finds all of that by its query.
  const uint64_t last = node_.store.Last().value_or(followed_);
  if (listeners == 0) followed_ = last;
  const bool news = followed_ < last;
  while (followed_ < last) {
    absl::StatusOr<std::vector<EventStore::Stored>> next =
        node_.store.After(followed_, kNewsAtOnce);
    if (!next.ok() || next->empty()) break;
    for (EventStore::Stored& stored : *next) {
      followed_ = stored.number;
      if (absl::StatusOr<NostrEvent> event = NostrEvent::Parse(stored.json); event.ok())
        Announce({stored.number, *std::move(event), std::move(stored.json)});
    }
  }
  return news;
}

void Relay::Write() {
  while (!absl::IsCancelled(commits_.Await({stop_.token()}, queued_.fd()))) {
    std::unique_lock lock(mutex_);
    queued_.Lower();
    const std::vector<NostrEvent> events = std::exchange(events_, {});
    const std::vector<Mailbox> senders = std::exchange(senders_, {});
    queued_bytes_ = 0;
    lock.unlock();
    const absl::StatusOr<std::vector<EventStore::Fate>> fates = node_.store.Add(events);
    Strings answers;
    for (size_t i = 0; i < events.size(); ++i)
      answers.push_back(
          fates.ok() ? AnswerTo(events[i], (*fates)[i])
                     : Acknowledgement(events[i].id, false, "error: it could not be stored"));
    lock.lock();
    for (size_t i = 0; i < events.size(); ++i) *senders[i] += answers[i];
    lock.unlock();
    if (FollowStore() || !events.empty()) http_->Wake();
  }
}

}  // namespace agentbox
