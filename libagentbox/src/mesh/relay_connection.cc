// One client of the relay.

#include "base/encoding.h"
#include "mesh/relay.h"
#include "net/host.h"
#include "net/websocket.h"

namespace agentbox {
namespace {

constexpr size_t kMaxSubscriptions = 32;
constexpr size_t kMaxFilters = 16;
constexpr size_t kMaxKeys = 16;
constexpr size_t kPieceBytes = size_t{64} << 10;
constexpr int64_t kProofSeconds = 600;
constexpr uint64_t kNotListening = UINT64_MAX;

std::string Message(Json::Array words) {
  return Frame(Opcode::kText, Json(std::move(words)).Canonical());
}
std::string Notice(std::string_view text) { return Message({"NOTICE", text}); }
bool IsPrivate(uint64_t kind) { return IsGovernance(kind) || kind == kGiftWrapKind; }

bool IsSameRelay(std::string_view named, std::string_view own) {
  const absl::StatusOr<Url> a = Url::Parse(named);
  const absl::StatusOr<Url> b = Url::Parse(own);
  const auto host = [](const Url& url) {
    return ReplaceAll(Lower(url.authority.host), "localhost", "127.0.0.1");
  };
  const auto port = [](const Url& url) {
    return url.authority.port.value_or(url.scheme == "wss" ? 443 : 80);
  };
  return a.ok() && b.ok() && host(*a) == host(*b) && port(*a) == port(*b);
}

class Connection : public Feed {
 public:
  Connection(Relay& relay, std::string host, std::string challenge)
      : relay_(relay),
        node_(relay.node()),
        host_(std::move(host)),
        challenge_(std::move(challenge)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override {
    if (next_ != kNotListening) --relay_.listeners;
  }

  void Hear(std::string_view message, std::string& out) override {
    const Json said = Json::ParseOrNull(message, 8);
    const Json::Array& words = said.items();
    const std::string_view type = words.size() < 2 ? "" : words[0].str();
    if (type == "EVENT" || type == "AUTH") {
      out += Take(words[1], message.size(), type == "AUTH");
    } else if (type == "REQ" && words[1].is_string()) {
      subscriptions_.erase(words[1].bytes());
      if (const std::string why = Subscribe(words); !why.empty())
        out += Message({"CLOSED", words[1], why});
    } else if (type == "CLOSE") {
      subscriptions_.erase(words[1].bytes());
    } else {
      out += Notice("invalid: expected EVENT, REQ, CLOSE or AUTH");
    }
  }

  bool Pull(std::string& out) override {
    if (subscriptions_.empty() && std::exchange(next_, kNotListening) != kNotListening)
      --relay_.listeners;
    for (auto& [name, subscription] : subscriptions_) {
      if (!SendStored(name, subscription, out)) return true;
    }
    while (out.size() < kPieceBytes) {
      const auto news = relay_.Collect(mailbox_, next_, out);
      if (!news) out += Notice("error: you have fallen too far behind");
      if (!news || news->empty()) return news.has_value();
      for (const auto& each : *news) Pass(*each, out);
    }
    return true;
  }

 private:
  struct Subscription {
    std::vector<Filter> filters;
    EventStore::Found found;
    size_t sent = 0;  // One more than were found, once EOSE has gone.
  };

  static std::string Delivery(const std::string& name, std::string_view json) {
    return Frame(Opcode::kText, Cat(R"(["EVENT",)", Json(name).Canonical(), ',', json, ']'));
  }

  // Whether it got to the end.
  bool SendStored(const std::string& name, Subscription& subscription, std::string& out) const {
    const std::vector<uint64_t>& numbers = subscription.found.numbers;
    for (size_t& at = subscription.sent; at <= numbers.size(); ++at) {
      if (out.size() >= kPieceBytes) return false;
      if (at == numbers.size()) {
        out += Message({"EOSE", name});
      } else if (const std::string json = node_.store.At(numbers[at]).value_or(""); !json.empty()) {
        out += Delivery(name, json);
      }
    }
    return true;
  }

  void Pass(const Relay::News& news, std::string& out) const {
    if (!MaySee(news.event)) return;
    const auto matches = [&news](const Filter& filter) { return filter.Matches(news.event); };
    for (const auto& [name, subscription] : subscriptions_) {
      if ((news.number == 0 || news.number > subscription.found.last) &&
          std::ranges::any_of(subscription.filters, matches))
        out += Delivery(name, news.json);
    }
  }

  bool MaySee(const NostrEvent& event) const {
    const auto is_ours = [this](std::string_view key) { return keys_.contains(key); };
    if (event.kind == kGiftWrapKind) return std::ranges::any_of(event.Values("p"), is_ours);
    // Being allowed to write here is not enough to read what is asked of the approvers.
    return !IsGovernance(event.kind) || is_ours(node_.own) || is_ours(event.pubkey) ||
           (known_ && std::ranges::any_of(event.Values("p"), is_ours)) ||
           std::ranges::any_of(node_.approvers, is_ours);
  }

  bool IsOverRate() {
    if (const uint64_t now = NowSeconds(); now != std::exchange(second_, now)) messages_ = 0;
    return ++messages_ > node_.settings().relay.messages_per_sec;
  }

  std::string Authenticate(const NostrEvent& proof) {
    if (proof.kind != kAuthKind || proof.Tag("challenge") != challenge_ ||
        keys_.size() >= kMaxKeys ||
        std::abs(static_cast<int64_t>(NowSeconds() - proof.created_at)) > kProofSeconds ||
        !proof.Verify().ok())
      return "invalid: that is no answer to this connection's challenge";
    if (!IsSameRelay(proof.Tag("relay"), host_)) return Cat("invalid: this relay is ", host_);
    keys_.insert(proof.pubkey);
    known_ = known_ || node_.known.contains(proof.pubkey);
    return "";
  }

  // Returns what can be said at once.
  std::string Take(const Json& given, size_t bytes, bool is_proof) {
    const std::string_view id = given["id"].str();
    if (!IsLowerHex(id, 64)) return Notice("invalid: that is not a Nostr event");
    const auto refuse = [id](std::string_view why) {
      return Acknowledgement(id, why.empty(), why);
    };
    if (IsOverRate()) return refuse("rate-limited: slow down");
    if (bytes > node_.settings().relay.max_event_bytes)
      return refuse("invalid: it is over this relay's limit of bytes");
    absl::StatusOr<NostrEvent> event = NostrEvent::From(given);
    if (!event.ok()) return refuse(Cat("invalid: ", event.status().message()));
    if (is_proof) return refuse(Authenticate(*event));
    if (const std::string why = node_.WhyRefused(*event, known_); !why.empty()) return refuse(why);
    if (!event->IsEphemeral())
      return relay_.Enqueue(*std::move(event), bytes, mailbox_)
                 ? ""
                 : refuse("rate-limited: the disk is behind");
    relay_.Announce({0, *event, event->ToJson().Canonical()});
    return Acknowledgement(id, true, "");
  }

  // Returns why not.
  std::string Subscribe(const Json::Array& words) {
    const std::string name = words[1].bytes();
    if (IsOverRate()) return "rate-limited: slow down";
    if (name.empty() || name.size() > 64)
      return "invalid: a subscription's id has 1 to 64 characters";
    if (words.size() < 3 || words.size() > 2 + kMaxFilters) return "invalid: give 1 to 16 filters";
    if (subscriptions_.size() >= kMaxSubscriptions) return "blocked: 32 subscriptions is the limit";
    Subscription subscription;
    for (size_t i = 2; i < words.size(); ++i) {
      absl::StatusOr<Filter> filter = Filter::From(words[i]);
      if (!filter.ok()) return Cat("invalid: ", filter.status().message());
      if (keys_.empty() &&
          std::ranges::any_of(filter->kinds.value_or(std::set<uint64_t>()), IsPrivate))
        return "auth-required: those kinds are private";
      subscription.filters.push_back(*std::move(filter));
    }
    if (next_ == kNotListening) {
      ++relay_.listeners;
      next_ = relay_.end_of_news();
    }
    absl::StatusOr<EventStore::Found> found =
        node_.store.Find(subscription.filters, std::bind_front(&Connection::MaySee, this));
    if (!found.ok()) return Cat("error: ", found.status().message());
    subscription.found = *std::move(found);
    subscriptions_[name] = std::move(subscription);
    return "";
  }

  Relay& relay_;
  const Node& node_;
  std::string host_;
  std::string challenge_;
  Relay::Mailbox mailbox_ = std::make_shared<std::string>();
  Node::Keys keys_;
  bool known_ = false;
  std::map<std::string, Subscription> subscriptions_;
  uint64_t next_ = kNotListening;
  uint64_t second_ = 0;
  uint64_t messages_ = 0;
};

}  // namespace

std::shared_ptr<Feed> NewRelayConnection(Relay& relay, std::string host, std::string challenge) {
  return std::make_shared<Connection>(relay, std::move(host), std::move(challenge));
}

}  // namespace agentbox
