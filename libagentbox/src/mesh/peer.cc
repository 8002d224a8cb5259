// Syncing with another relay. Nothing loops, because an event gets its place in the outbox only the
// first time that it arrives.

#include <deque>

#include "base/thread.h"
#include "mesh/mesh_impl.h"
#include "net/websocket_client.h"

namespace agentbox {
namespace {

constexpr size_t kWindow = 64;
constexpr size_t kPage = 1000;
// How much older than our last visit an event may be dated, and still be fetched.
constexpr uint64_t kOverlapSeconds = uint64_t{3} * 24 * 3600;
constexpr absl::Duration kAnswerTime = absl::Seconds(20);

class Exchange {
 public:
  Exchange(const Node& node, std::string peer, WebSocketClient link)
      : node_(node),
        peer_(std::move(peer)),
        link_(std::move(link)),
        is_private_(Has(node.settings().private_relays, peer_)),
        // Each starts afresh when the manifest changes what it covers.
        sent_note_(Cat("sent ", is_private_ ? "private " : "", peer_)),
        fetched_note_(Cat("fetched ", peer_, Join(node.known, " "))),
        wanted_{Json::Object({{"authors", std::vector(node.known.begin(), node.known.end())}}),
                Json::Object({{"#p", Json::Array{node.own}}})} {}

  absl::Status Run(const Deadline& deadline, const std::function<bool()>& enough) {
    FileWatch commits;
    node_.store.Notify(commits);
    ABX_LET(const std::string sent, node_.store.Note(sent_note_));
    loaded_ = saved_ = ParseUint(sent).value_or(0);
    // A relay that wants us to authenticate most often says so at once.
    ABX_TRY(Listen(absl::Milliseconds(100)).status());
    if (auth_.empty()) ABX_TRY(Subscribe());
    while (absl::Now() < deadline.at) {
      if (auth_.empty()) ABX_TRY(Push());
      const bool waiting = !auth_.empty() || !window_.empty() || fetching_ < wanted_.size();
      if (waiting && absl::Now() - progress_ > kAnswerTime)
        return absl::UnavailableError("it does not answer");
      const bool unsent =
          auth_.empty() && window_.empty() &&
          !node_.store.After(loaded_, 1).value_or(std::vector<EventStore::Stored>()).empty();
      if (!waiting && !unsent && enough()) return absl::OkStatus();
      ABX_LET(const bool heard, Listen(absl::ZeroDuration()));
      if (!heard && !unsent) {
        // A quiet link is listened to as well, since only then does it ping.
        absl::Time due = progress_ + kAnswerTime;
        if (auth_.empty()) due = std::min(due, retry_at_);
        const absl::Status waited = commits.Await(deadline.Within(due - absl::Now()), link_.fd());
        if (!absl::IsDeadlineExceeded(waited)) ABX_TRY(waited);
      }
      if (!waiting) progress_ = absl::Now();
    }
    return absl::UnavailableError("it did not finish in time");
  }

 private:
  struct Sent {
    uint64_t number;
    std::string id;
    std::string json;
    bool settled = false;
  };

  absl::Status Say(Json::Array words) { return link_.Say(Json(std::move(words)).Canonical()); }

  absl::Status Subscribe() {
    began_ = NowSeconds();
    ABX_LET(const std::string fetched, node_.store.Note(fetched_note_));
    since_ = std::max(ParseUint(fetched).value_or(0), kOverlapSeconds) - kOverlapSeconds;
    Json::Array live = {"REQ", "live"};
    for (Json filter : wanted_)
      live.push_back(filter.Set("since", began_ - kOverlapSeconds).Set("limit", 1));
    ABX_TRY(Say(std::move(live)));
    fetching_ = 0;
    return Fetch(UINT64_MAX);
  }

  // The next page of the past, newest first.
  absl::Status Fetch(uint64_t until) {
    if (fetching_ == wanted_.size()) return node_.store.SetNote(fetched_note_, Cat(began_));
    Json filter = wanted_[fetching_];
    filter.Set("since", since_).Set("limit", kPage);
    if (until != UINT64_MAX) filter.Set("until", until);
    until_ = until;
    oldest_ = UINT64_MAX;
    page_ = Cat("past", ++pages_);
    return Say({"REQ", page_, filter});
  }

  absl::Status EndPage() {
    ABX_TRY(Keep());
    ABX_TRY(Say({"CLOSE", page_}));
    // The last second of a page may have more, so it is asked for again, once.
    if (oldest_ < until_) return Fetch(oldest_);
    if (oldest_ != UINT64_MAX && until_ > since_ && until_ > 1) return Fetch(until_ - 1);
    ++fetching_;
    return Fetch(UINT64_MAX);
  }

  absl::Status Push() {
    while (!window_.empty() && window_.front().settled) window_.pop_front();
    const uint64_t done = window_.empty() ? loaded_ : window_.front().number - 1;
    if (done > saved_ && (window_.empty() || absl::Now() > retry_at_))
      ABX_TRY(node_.store.SetNote(sent_note_, Cat(saved_ = done)));
    if (absl::Now() > retry_at_) {
      retry_at_ = absl::InfiniteFuture();
      if (std::exchange(page_put_off_, false)) ABX_TRY(Fetch(until_));
      return Resend();
    }
    if (!window_.empty()) return absl::OkStatus();
    ABX_LET(std::vector<EventStore::Stored> next, node_.store.After(loaded_, kWindow));
    for (EventStore::Stored& stored : next) {
      loaded_ = stored.number;
      const absl::StatusOr<NostrEvent> event = NostrEvent::Parse(stored.json);
      if (!event.ok() || stored.origin == peer_ || (IsGovernance(event->kind) && !is_private_))
        continue;
      ABX_TRY(link_.Say(Cat(R"(["EVENT",)", stored.json, ']')));
      window_.push_back({stored.number, event->id, std::move(stored.json)});
    }
    return absl::OkStatus();
  }

  absl::Status Resend() {
    for (const Sent& sent : window_) {
      if (!sent.settled) ABX_TRY(link_.Say(Cat(R"(["EVENT",)", sent.json, ']')));
    }
    return absl::OkStatus();
  }

  // Whether a refusal is only for now. If so, there will be another try.
  bool IsTemporary(std::string_view why) {
    if (!why.starts_with("rate-limited") && !why.starts_with("error")) return false;
    retry_at_ = std::min(retry_at_, absl::Now() + absl::Seconds(1));
    return true;
  }

  absl::Status Settle(std::string_view id, bool accepted, std::string_view why) {
    if (!auth_.empty() && id == auth_) {
      auth_.clear();
      ABX_TRY(Resend());
      return Subscribe();
    }
    const auto sent = std::ranges::find(window_, id, &Sent::id);
    if (sent == window_.end() || (!accepted && why.starts_with("auth-required") && !auth_.empty()))
      return absl::OkStatus();
    // Any other refusal is final, and must not hold up what comes after.
    sent->settled = accepted || !IsTemporary(why);
    return absl::OkStatus();
  }

  absl::Status Hear(const Json& message, size_t bytes) {
    Json::Array words = message.items();
    words.resize(4);
    const std::string_view type = words[0].str();
    const bool paged = fetching_ < wanted_.size() && words[1].str() == page_;
    if (paged || type == "OK") progress_ = absl::Now();
    if (type == "OK") return Settle(words[1].str(), words[2].is_true(), words[3].str());
    if (type == "CLOSED" && paged && IsTemporary(words[2].str())) {
      page_put_off_ = true;
      return absl::OkStatus();
    }
    if (type == "CLOSED" && auth_.empty() && (paged || words[1].str() == "live"))
      return absl::UnavailableError(Cat("it refuses to be read: ", words[2].str().substr(0, 200)));
    if (type == "EOSE" && paged) return EndPage();
    if (type == "AUTH" && !std::exchange(challenged_, true)) {
      const NostrDraft proof{kAuthKind, "", {{"relay", peer_}, {"challenge", words[1].bytes()}}};
      ABX_LET(const NostrEvent event, NostrEvent::Sign(node_.identity(), proof));
      auth_ = event.id;
      return Say({"AUTH", event.ToJson()});
    }
    absl::StatusOr<NostrEvent> event = NostrEvent::From(words[2]);
    if (type != "EVENT" || !event.ok()) return absl::OkStatus();
    if (paged && event->created_at <= until_) oldest_ = std::min(oldest_, event->created_at);
    if (bytes <= node_.settings().relay.max_event_bytes && !event->IsEphemeral() &&
        node_.WhyRefused(*event, /*vouched=*/false).empty())
      arrived_.push_back(*std::move(event));
    return absl::OkStatus();
  }

  absl::Status Keep() { return node_.store.Add(std::exchange(arrived_, {}), peer_).status(); }

  // Takes what has come, and waits that long only if nothing has. Returns whether anything did.
  absl::StatusOr<bool> Listen(absl::Duration timeout) {
    size_t heard = 0;
    for (; heard < 256; ++heard) {
      ABX_LET(const std::optional<std::string> text,
              link_.Hear(heard == 0 ? timeout : absl::Milliseconds(1)));
      if (!text) break;
      ABX_TRY(Hear(Json::ParseOrNull(*text, 8), text->size()));
    }
    ABX_TRY(Keep());
    return heard > 0;
  }

  const Node& node_;
  std::string peer_;
  WebSocketClient link_;
  bool is_private_;
  std::string sent_note_;
  std::string fetched_note_;
  absl::Time progress_ = absl::Now();
  bool challenged_ = false;
  std::string auth_;  // The id of our proof, until it is answered.

  std::deque<Sent> window_;
  uint64_t loaded_ = 0;
  uint64_t saved_ = 0;
  absl::Time retry_at_ = absl::InfiniteFuture();

  std::vector<Json> wanted_;
  size_t fetching_ = 0;
  uint64_t pages_ = 0;
  bool page_put_off_ = false;
  std::string page_ = "none";
  uint64_t began_ = 0;
  uint64_t since_ = 0;
  uint64_t until_ = 0;
  uint64_t oldest_ = 0;
  std::vector<NostrEvent> arrived_;
};

}  // namespace

absl::Status ExchangeWith(const Node& node, const std::string& peer, const Deadline& deadline,
                          const std::function<bool()>& enough) {
  ABX_LET(WebSocketClient link, WebSocketClient::Connect(peer, deadline.Within(absl::Seconds(10))));
  return Exchange(node, peer, std::move(link)).Run(deadline, enough);
}

absl::Status ExchangeWithAll(const Node& node, absl::Duration timeout,
                             const std::function<bool()>& enough) {
  const Strings peers = node.Peers();
  std::vector<absl::Status> results(peers.size());
  std::vector<std::jthread> threads;
  // What arrives may call for an answer, which then goes out on the same visit.
  const auto settled = [&] {
    const uint64_t before = node.store.Last().value_or(0);
    HandleArrivals(node).IgnoreError();
    return node.store.Last().value_or(0) == before && enough();
  };
  for (size_t i = 0; i < peers.size(); ++i) {
    ABX_LET(threads.emplace_back(), StartThread([&node, &results, &peers, i, timeout, settled] {
              results[i] = ExchangeWith(node, peers[i], Deadline::After(timeout), settled);
            }));
  }
  threads.clear();
  Strings failures;
  for (size_t i = 0; i < peers.size(); ++i) {
    if (!results[i].ok()) failures.push_back(Cat(peers[i], ": ", results[i].message()));
  }
  return failures.empty() ? HandleArrivals(node) : absl::UnavailableError(Join(failures, "; "));
}

}  // namespace agentbox
