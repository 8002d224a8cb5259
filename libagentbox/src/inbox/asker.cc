#include "inbox/asker.h"

#include <fcntl.h>

#include <algorithm>

#include <absl/time/clock.h>

#include "base/crypto.h"
#include "base/encoding.h"
#include "base/error.h"
#include "base/trees.h"
#include "box/layout.h"
#include "inbox/markdown.h"
#include "privacy/json_redactor.h"
#include "record/tool_events.h"

namespace agentbox {
namespace {

constexpr size_t kMaxTitleBytes = 500;
constexpr size_t kMaxCardBytes = size_t{64} << 10;
constexpr size_t kMaxContentBytes = size_t{1} << 20;
constexpr size_t kMaxImageBytes = size_t{4} << 20;
constexpr size_t kMaxOwnCards = 100;
constexpr absl::Duration kShownFor = absl::Hours(7 * 24);

absl::Status Remove(Json& card) {
  card = {};
  return absl::OkStatus();
}

// Those of askers that were killed may hold secrets.
void SweepDesks(const fs::path& desks) {
  for (const std::string& name :
       ListDirectory(AT_FDCWD, desks).value_or(std::vector<std::string>())) {
    if (name.ends_with(".lock")) continue;
    const fs::path lock = desks / (name + ".lock");
    if (const absl::StatusOr<UniqueFd> taken = TryLockFile(lock); taken.ok() && *taken) {
      for (const fs::path& path : {desks / name, lock}) RemoveTree(path).IgnoreError();
    }
  }
}

}  // namespace

Asker::~Asker() { RemoveDesk(); }

absl::StatusOr<fs::path> Asker::Desk() {
  const std::lock_guard lock(mutex_);
  if (!desk_.empty()) return desk_;
  ABX_ASSIGN_OR_RETURN(const std::string name, RandomHex(8));
  const fs::path desk = store_.DeskOf(name);
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(desk.parent_path()));
  SweepDesks(desk.parent_path());
  ABX_ASSIGN_OR_RETURN(desk_lock_, LockFile(Cat(desk, ".lock")));
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(desk));
  return desk_ = ResolveExisting(desk);
}

void Asker::RemoveDesk() {
  const std::lock_guard lock(mutex_);
  if (desk_.empty()) return;
  RemoveTree(desk_).IgnoreError();
  RemoveTree(Cat(std::exchange(desk_, {}), ".lock")).IgnoreError();
  desk_lock_.Reset();
}

absl::StatusOr<std::string> Asker::ReadOwn(const fs::path& path, size_t max_bytes) const {
  fs::path name = (origin_.directory / path).lexically_normal();
  for (const fs::path& root : {fs::path(kWorkspacePath), origin_.workspace}) {
    if (name.is_absolute() && IsWithin(name, root)) name = name.lexically_relative(root);
  }
  if (name.is_absolute() || Has(name, "..") || Contains(name.native(), {"\0", 1}))
    return Refused("the file is outside the workspace");
  const absl::StatusOr<UniqueFd> file = OpenBeneath(origin_.workspace, name, O_RDONLY);
  if (!file.ok()) return NotFound("the workspace has no such file, or it lies behind a link");
  return ReadAll(file->get(), max_bytes, "the file");
}

absl::Duration Asker::Bounded(absl::Duration patience) const {
  return std::min({patience, store_.project()->manifest.cards.timeout, kShownFor});
}

// The card and its detail.
absl::StatusOr<std::pair<Json, Json>> Asker::Compose(const Json& request) const {
  if (Trim(request["title"].str()).empty()) return Invalid("the title is empty");
  if (request["title"].str().size() > kMaxTitleBytes)
    return TooLarge("the title is over the limit of 500 bytes");
  if (request["content"].str().size() > kMaxContentBytes)
    return TooLarge("the content is over the limit of 1 MiB");
  if (request.Without("content").Canonical().size() > kMaxCardBytes)
    return TooLarge("the card is over the limit of 64 KiB; show a document instead");
  // Our own words are set again afterwards, so that no rule can change them.
  ABX_ASSIGN_OR_RETURN(
      const RedactedJson redacted,
      JsonRedactor::Foreign(origin_.events.redactor(), Json(request).Set("asker", origin_.name)));
  ABX_ASSIGN_OR_RETURN(Json card, Json::Parse(redacted.json()));
  card.Set("kind", request["kind"]).Set("destination", request["destination"]);
  card.Set("run", origin_.run).Set("revision", NowMillis());
  if (card["level"].is_null()) card.Set("level", "info");
  const Json content = card["content"];
  const auto image = [this](const std::string& path) { return ReadOwn(path, kMaxImageBytes); };
  const Json& text = card["kind"].str() == "document" ? content : card["body"];
  Json detail = Json::Object({{"content", content}, {"tree", ParseMarkdown(text.str(), image)}});
  return std::pair(card.Without("content"), std::move(detail));
}

absl::StatusOr<Json> Asker::Raise(const Json& request, std::optional<absl::Duration> patience) {
  ABX_ASSIGN_OR_RETURN(auto composed, Compose(request));
  auto& [card, detail] = composed;
  ABX_ASSIGN_OR_RETURN(const std::vector<uint64_t> own, Own(0));
  if (own.size() >= kMaxOwnCards) return TooLarge("100 cards are open, which is the limit");
  ABX_ASSIGN_OR_RETURN(const fs::path desk, Desk());
  ABX_ASSIGN_OR_RETURN(const std::string nonce, RandomHex(16));
  const absl::Time now = absl::Now();
  std::unique_lock lock(mutex_);
  while (!recent_.empty() && now - recent_.front() > absl::Seconds(10)) recent_.pop_front();
  recent_.push_back(now);
  const bool collapsed = recent_.size() > 3;
  lock.unlock();
  card.Set("waiting", patience.has_value()).Set("collapsed", collapsed);
  card.Set("desk", desk.filename().native()).Set("nonce", nonce);
  card.Set("created", absl::ToUnixMillis(now));
  card.Set("expires", absl::ToUnixMillis(now + (patience ? Bounded(*patience) : kShownFor)));
  ABX_ASSIGN_OR_RETURN(card, store_.Add(card, detail));
  const Card raised = CardFrom(card);
  if (absl::Status recorded = origin_.events.Append(
          CardRaised{raised.id, raised.asker, {raised.kind}, raised.level, raised.title});
      !recorded.ok()) {
    store_.Change(raised.id, Remove).IgnoreError();
    return recorded;
  }
  lock.lock();
  raised_.insert(raised.id);
  lock.unlock();
  if (origin_.tell && (!collapsed || raised.waiting))
    origin_.tell(Cat(raised.title, " (abx inbox show ", raised.id, ')'));
  if (!collapsed && store_.project()->manifest.cards.desktop) NotifyDesktop(raised);
  return card;
}

absl::StatusOr<std::vector<uint64_t>> Asker::Own(uint64_t id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(raised_,
                [this](uint64_t each) { return absl::IsNotFound(store_.Get(each).status()); });
  if (id == 0) return std::vector(raised_.begin(), raised_.end());
  if (!raised_.contains(id)) return NotFound("card ", id, " is not an open card of yours");
  return std::vector{id};
}

absl::StatusOr<uint64_t> Asker::Show(const Json& request, uint64_t replaced) {
  if (replaced == 0) {
    ABX_ASSIGN_OR_RETURN(const Json card, Raise(request, std::nullopt));
    return card["id"].count().value_or(0);
  }
  ABX_RETURN_IF_ERROR(Own(replaced).status());
  ABX_ASSIGN_OR_RETURN(const auto composed, Compose(request));
  // A question must not change under the hand that is answering it.
  const auto change = [&composed](Json& card) {
    if (card["kind"] != composed.first["kind"]) return Invalid("that card is of another kind");
    for (const auto& [name, value] : composed.first.members()) card.Set(name, value);
    return absl::OkStatus();
  };
  ABX_RETURN_IF_ERROR(store_.Change(replaced, change, composed.second).status());
  return replaced;
}

absl::StatusOr<Asker::Settled> Asker::Await(uint64_t id, const StopToken& stop) {
  const auto end_of = [](const Json& card) {
    return card["answer"].is_null() ? card["expires"] : card["answer"]["final"];
  };
  FileWatch changes;
  ABX_RETURN_IF_ERROR(store_.Notify(changes));
  while (true) {
    const bool stopped = stop.stopped();
    absl::StatusOr<Json> card = store_.Get(id);
    if (card.ok() && !stopped && !HasPassed(end_of(*card))) {
      const auto millis = static_cast<int64_t>(end_of(*card).count().value_or(0));
      changes.Await({stop, absl::FromUnixMillis(millis)}).IgnoreError();
      continue;
    }
    // Taken in a transaction, so that an answer is either in time or refused.
    bool taken = false;
    card = store_.Change(id, [&](Json& held) {
      taken = stopped || HasPassed(end_of(held));
      return taken ? Remove(held) : absl::OkStatus();
    });
    if (absl::IsNotFound(card.status())) return Settled{.outcome = "dismissed"};
    ABX_RETURN_IF_ERROR(card.status());
    if (!taken) continue;
    const Json& answer = (*card)["answer"];
    if (stopped || answer.is_null()) return Settled{.outcome = stopped ? "cancelled" : "expired"};
    if (!answer["proof"].is_null())
      ABX_RETURN_IF_ERROR(origin_.events.Append(CardDecided{answer["proof"]}));
    return Settled{"answered", answer["value"], answer["comment"].bytes()};
  }
}

absl::StatusOr<Asker::Settled> Asker::Ask(const Json& request, absl::Duration patience,
                                          const StopToken& stop) {
  ABX_ASSIGN_OR_RETURN(const Json card, Raise(request, patience));
  const uint64_t id = card["id"].count().value_or(0);
  ABX_ASSIGN_OR_RETURN(Settled settled, Await(id, stop));
  if (settled.answered() && card["kind"].str() == "secret") {
    settled.secret = store_.StagedSecret(card);
  } else {
    RemoveTree(store_.StagedSecret(card)).IgnoreError();
  }
  CardEnded end{id, {settled.outcome}};
  if (settled.value.is_bool()) end.approved = settled.value.is_true();
  ABX_RETURN_IF_ERROR(origin_.events.Append(end));
  return settled;
}

absl::StatusOr<std::vector<uint64_t>> Asker::Retract(uint64_t id) {
  std::vector<uint64_t> ids = Own(id).value_or(std::vector<uint64_t>());
  std::erase_if(ids, [this](uint64_t each) { return !store_.Change(each, Remove).ok(); });
  return ids;
}

absl::StatusOr<Json> Asker::NextEvent(uint64_t id, const std::vector<std::string>& names,
                                      absl::Duration patience, const StopToken& stop) {
  const auto wanted = [&names](const Json& event) {
    return names.empty() || Has(names, event["name"].str());
  };
  ABX_RETURN_IF_ERROR(Own(id).status());
  const Deadline deadline = Deadline::After(Bounded(patience), stop);
  FileWatch changes;
  ABX_RETURN_IF_ERROR(store_.Notify(changes));
  for (Json event; !stop.stopped();) {
    const auto take = [&](Json& card) {
      Json::Array events = card["events"].items();
      const auto found = std::ranges::find_if(events, wanted);
      event = found == events.end() ? Json() : *found;
      if (found != events.end()) events.erase(found);
      card.Set("events", events);
      return absl::OkStatus();
    };
    bool any = false;
    for (const uint64_t each : Own(id).value_or(std::vector<uint64_t>())) {
      const Json card = store_.Get(each).value_or(Json());
      any = any || card["kind"].str() == "artifact";
      if (std::ranges::any_of(card["events"].items(), wanted) && store_.Change(each, take).ok() &&
          !event.is_null())
        return event.Set("artifact_id", each);
    }
    if (!any || !changes.Await(deadline).ok()) break;
  }
  return Json();
}

}  // namespace agentbox
