#include "inbox/exact_cards.h"

#include <sys/socket.h>

#include "base/crypto.h"
#include "base/thread.h"
#include "net/http_server.h"
#include "net/socket.h"

namespace agentbox {
namespace {

constexpr std::string_view kExactSocket = "cards";
constexpr absl::Duration kExchangeTime = absl::Seconds(5);
// Of all the asker's artifacts together.
constexpr size_t kMaxHeldEvents = 1024;

// Each side sends one line of JSON.
absl::StatusOr<Json> ReceiveLine(int link, const Deadline& deadline) {
  std::string line;
  while (!line.ends_with('\n')) ABX_TRY(Receive(link, line, deadline));
  return Json::Parse(line);
}

absl::StatusOr<Json> CallAsker(const fs::path& desk, const StoredCard& card, Json request,
                               const Deadline& deadline = Deadline::After(kExchangeTime)) {
  const absl::Status gone = NotFound("the asker of card ", card.id, " has ended");
  const absl::StatusOr<UniqueFd> link = ConnectBeneath(desk / kExactSocket, SOCK_NONBLOCK);
  if (!link.ok()) return gone;
  absl::Status sent =
      Send(link->get(), request.Set("nonce", card.nonce).Canonical() + '\n', deadline);
  absl::StatusOr<Json> reply = sent.ok() ? ReceiveLine(link->get(), deadline) : sent;
  if (absl::IsDeadlineExceeded(reply.status())) {
    return absl::UnavailableError(
        Cat("the asker of card ", card.id, " does not respond; if it is suspended, let it go on"));
  }
  return reply.ok() && reply->is_object() ? std::move(reply) : gone;
}

}  // namespace

absl::Status ExactCards::Open(const fs::path& desk) {
  ABX_LET(listener_, ListenBeneath(desk / kExactSocket));
  stop_ = {};
  ABX_LET(thread_,
          StartThread(std::bind_front(&ExactCards::Serve, this, listener_.get(), stop_.token())));
  return absl::OkStatus();
}

void ExactCards::Close() {
  stop_.Stop();
  thread_ = {};
  listener_.Reset();
}

void ExactCards::Serve(int listener, const StopToken& stop) {
  for (const Deadline open{stop}; open.Await(listener, POLLIN).ok();) {
    const UniqueFd link = Accept(listener);
    const Deadline deadline = open.Within(kExchangeTime);
    if (!link) {
      // There may be no descriptor to spare.
      open.Pause(absl::Milliseconds(10));
    } else if (const absl::StatusOr<Json> request = ReceiveLine(link.get(), deadline);
               request.ok()) {
      Send(link.get(), Handle(*request).Canonical() + '\n', deadline).IgnoreError();
    }
  }
}

Json ExactCards::Handle(const Json& request) {
  const std::lock_guard lock(mutex_);
  const auto found = cards_.find(request["nonce"].bytes());
  if (found == cards_.end()) return {};
  Entry& entry = found->second;
  Json reply = Json::Object();
  if (request["answer"].is_object()) {
    entry.answers[request["held"].bytes()] = FromJson<Said>(request["answer"]);
  } else if (request["event"].is_object()) {
    if (events_.size() == kMaxHeldEvents) {
      events_.pop_front();
      ++dropped_;
    }
    events_.push_back(request["event"]);
    std::exchange(arrived_, {}).Stop();
  } else {
    reply.Set("card", ToJson(entry.card));
    if (request["detail"].is_true() && entry.detail) reply.Set("detail", ToJson(*entry.detail));
  }
  return reply;
}

void ExactCards::Hold(const std::string& nonce, Card card, std::optional<CardDetail> detail) {
  const std::lock_guard lock(mutex_);
  cards_[nonce] = {std::move(card), std::move(detail)};
}

Card ExactCards::Held(const std::string& nonce) const {
  const std::lock_guard lock(mutex_);
  const auto found = cards_.find(nonce);
  return found == cards_.end() ? Card() : found->second.card;
}

std::optional<ExactCards::Said> ExactCards::Release(const std::string& nonce,
                                                    const std::string& held) {
  const std::lock_guard lock(mutex_);
  const auto entry = cards_.extract(nonce);
  if (!entry || !entry.mapped().answers.contains(held)) return std::nullopt;
  return std::move(entry.mapped().answers[held]);
}

Json ExactCards::TakeEvent(const std::vector<uint64_t>& ids, const Strings& names,
                           StopToken& arrived) {
  const std::lock_guard lock(mutex_);
  arrived = arrived_.token();
  const auto found = std::ranges::find_if(events_, [&](const Json& event) {
    return Has(ids, event["artifact_id"].count().value_or(0)) &&
           (names.empty() || Has(names, event["name"].bytes()));
  });
  if (found == events_.end()) return {};
  Json event = std::move(*found);
  events_.erase(found);
  if (dropped_ > 0) event.Set("dropped", std::exchange(dropped_, 0));
  return event;
}

absl::Status FetchExact(const fs::path& desk, StoredCard& card, CardDetail* detail,
                        const Deadline& deadline) {
  ABX_LET(const Json reply,
          CallAsker(desk, card, Json::Object({{"detail", detail != nullptr}}), deadline));
  auto exact = FromJson<Card>(reply["card"]);
  const auto words = [](Card& each) {
    return std::tie(each.asker, each.title, each.body, each.options, each.fields, each.preset,
                    each.redacted);
  };
  words(card) = words(exact);
  if (detail != nullptr && reply["detail"].is_object())
    *detail = FromJson<CardDetail>(reply["detail"]);
  return absl::OkStatus();
}

absl::StatusOr<std::string> HandOverAnswer(const fs::path& desk, const StoredCard& card,
                                           const ExactCards::Said& said) {
  ABX_LET(std::string held, RandomHex(8));
  ABX_TRY(CallAsker(desk, card, Json::Object({{"answer", ToJson(said)}, {"held", held}})).status());
  return held;
}

absl::Status HandOverEvent(const fs::path& desk, const StoredCard& card, const std::string& name,
                           const Json& data) {
  const Json event = Json::Object({{"artifact_id", card.id}, {"name", name}, {"data", data}});
  return CallAsker(desk, card, Json::Object({{"event", event}})).status();
}

}  // namespace agentbox
