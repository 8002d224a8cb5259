#include "inbox/asker.h"

#include <fcntl.h>

#include "agentbox/text.h"
#include "base/crypto.h"
#include "base/subprocess.h"
#include "base/trees.h"
#include "box/layout.h"
#include "inbox/markdown.h"
#include "record/tool_events.h"

namespace agentbox {
namespace {

constexpr size_t kMaxTitleBytes = 500;
constexpr size_t kMaxCardBytes = size_t{64} << 10;
constexpr size_t kMaxImageBytes = size_t{4} << 20;
constexpr size_t kMaxOwnCards = 100;
constexpr absl::Duration kShownFor = absl::Hours(7 * 24);

absl::Status NotOwn(uint64_t id) { return NotFound("card ", id, " is not an open card of yours"); }

// Through notify-send, if there is one.
void NotifyDesktop(const Card& card) {
  const std::optional<fs::path> program = FindInPath("notify-send");
  const absl::StatusOr<UniqueFd> null = OpenFile("/dev/null", O_RDWR);
  absl::StatusOr<Pipe> ended = Pipe::Create();
  if (!program || !null.ok() || !ended.ok()) return;
  // A notification's body is markup, so the agent's words go in its summary, which is not.
  const absl::StatusOr<Subprocess> child = Subprocess::Spawn(
      {.argv = {*program, "--app-name=agentbox", "--", EscapeForTerminal(card.title),
                Cat("See it with: abx inbox show ", card.id)},
       .env = VariablesStartingWith({"DBUS_SESSION_BUS_ADDRESS=", "DISPLAY=", "HOME=", "LANG=",
                                     "PATH=", "XDG_RUNTIME_DIR="}),
       .fds = {null->get(), ended->write.get(), null->get()}});
  ended->write.Reset();
  if (child.ok()) Deadline::After(absl::Seconds(2)).Await(ended->read.get(), 0).IgnoreError();
}

// Those of askers that were killed may hold secrets.
void SweepDesks(const fs::path& desks) {
  for (const std::string& name : NamesIn(desks)) {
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
  ABX_LET(const std::string name, RandomHex(8));
  const fs::path desk = store_.DeskOf(name);
  ABX_TRY(MakePrivateDirectories(desk.parent_path()));
  SweepDesks(desk.parent_path());
  ABX_LET(desk_lock_, LockFile(Cat(desk, ".lock")));
  ABX_TRY(MakePrivateDirectories(desk));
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

absl::StatusOr<std::pair<StoredCard, CardDetail>> Asker::Compose(const CardRequest& request) const {
  if (Trim(request.title).empty()) return Invalid("the title is empty");
  if (request.title.size() > kMaxTitleBytes)
    return TooLarge("the title is over the limit of 500 bytes");
  if (request.content.size() > kMaxCardContentBytes)
    return TooLarge("the content is over the limit of 1 MiB");
  Json words = ToJson<Card>(request).Set("percent", request.percent);
  if (words.Canonical().size() > kMaxCardBytes)
    return TooLarge("the card is over the limit of 64 KiB; show a document instead");
  words.Set("asker", origin_.name).Set("content", request.content);
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(origin_.events.redactor(), words));
  ABX_LET(words, Json::Parse(redacted.json()));
  auto card = FromJson<StoredCard>(words);
  auto detail = FromJson<CardDetail>(words);
  // Our own words are set again, so that no rule can change them.
  card.kind = request.kind;
  card.destination = request.destination;
  card.run = origin_.run;
  if (card.level.empty()) card.level = "info";
  card.revision = absl::ToUnixMillis(absl::Now());
  const auto image = [this](const std::string& path) { return ReadOwn(path, kMaxImageBytes); };
  detail.tree = ParseMarkdown(card.kind == "document" ? detail.content : card.body, image);
  return std::pair(std::move(card), std::move(detail));
}

absl::StatusOr<StoredCard> Asker::Raise(const CardRequest& request,
                                        std::optional<absl::Duration> patience) {
  ABX_LET(auto composed, Compose(request));
  auto& [card, detail] = composed;
  if (Own(0).size() >= kMaxOwnCards) return TooLarge("100 cards are open, which is the limit");
  ABX_LET(const fs::path desk, Desk());
  ABX_LET(card.nonce, RandomHex(16));
  card.desk = desk.filename();
  card.waiting = patience.has_value();
  card.created = absl::Now();
  card.expires = card.created + (patience ? Bounded(*patience) : kShownFor);
  std::unique_lock lock(mutex_);
  std::erase_if(recent_, [](absl::Time then) { return absl::Now() - then > absl::Seconds(10); });
  recent_.push_back(card.created);
  card.collapsed = recent_.size() > 3;
  lock.unlock();
  ABX_TRY(store_.Add(card, detail));
  if (absl::Status recorded = origin_.events.Append(
          CardRaised{card.id, card.asker, {card.kind}, card.level, card.title});
      !recorded.ok()) {
    store_.Remove(card.id).IgnoreError();
    return recorded;
  }
  lock.lock();
  raised_.insert(card.id);
  lock.unlock();
  if (origin_.tell && (!card.collapsed || card.waiting))
    origin_.tell(Cat(card.title, " (abx inbox show ", card.id, ')'));
  if (!card.collapsed && store_.project()->manifest.cards.desktop) NotifyDesktop(card);
  return card;
}

std::vector<uint64_t> Asker::Own(uint64_t id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(raised_,
                [this](uint64_t each) { return absl::IsNotFound(store_.Get(each).status()); });
  if (id == 0) return {raised_.begin(), raised_.end()};
  return raised_.contains(id) ? std::vector{id} : std::vector<uint64_t>();
}

absl::StatusOr<uint64_t> Asker::Show(const CardRequest& request, uint64_t replaced) {
  if (replaced == 0) {
    ABX_LET(const StoredCard card, Raise(request, std::nullopt));
    return card.id;
  }
  if (Own(replaced).empty()) return NotOwn(replaced);
  ABX_LET(const auto composed, Compose(request));
  const auto shown = [](auto& card) {
    return std::tie(card.title, card.body, card.level, card.percent, card.revision);
  };
  // A question must not change under the hand that is answering it.
  const auto change = [&](StoredCard& card) {
    if (card.kind != request.kind) return Invalid("that card is of another kind");
    shown(card) = shown(composed.first);
    return absl::OkStatus();
  };
  ABX_TRY(store_.Change(replaced, change, &composed.second));
  return replaced;
}

absl::StatusOr<Asker::Settled> Asker::Await(uint64_t id, const StopToken& stop) {
  FileWatch changes;
  ABX_TRY(store_.Notify(changes));
  while (true) {
    const bool stopped = stop.stopped();
    absl::StatusOr<StoredCard> card = store_.Get(id);
    if (card.ok() && !stopped && absl::Now() < card->end()) {
      changes.Await({stop, card->end()}).IgnoreError();
      continue;
    }
    // Taken in a transaction, so that an answer is either in time or refused.
    card = store_.Remove(id, /*only_if_over=*/!stopped);
    if (absl::IsAborted(card.status())) continue;
    if (absl::IsNotFound(card.status())) return Settled{.outcome = "dismissed"};
    ABX_TRY(card.status());
    const Omitted<StoredCard::Answer>& answer = card->answer;
    if (stopped || !answer) return Settled{.outcome = stopped ? "cancelled" : "expired"};
    if (!answer->proof.is_null()) ABX_TRY(origin_.events.Append(CardDecided{answer->proof}));
    return Settled{"answered", answer->value, answer->comment};
  }
}

absl::StatusOr<Asker::Settled> Asker::Ask(const CardRequest& request, absl::Duration patience,
                                          const StopToken& stop) {
  ABX_LET(const StoredCard card, Raise(request, patience));
  ABX_LET(Settled settled, Await(card.id, stop));
  if (settled.answered() && card.kind == "secret") {
    settled.secret = store_.StagedSecret(card);
  } else {
    RemoveTree(store_.StagedSecret(card)).IgnoreError();
  }
  CardEnded end{card.id, {settled.outcome}};
  if (settled.value.is_bool()) end.approved = settled.value.is_true();
  ABX_TRY(origin_.events.Append(end));
  return settled;
}

std::vector<uint64_t> Asker::Retract(uint64_t id) {
  std::vector<uint64_t> ids = Own(id);
  std::erase_if(ids, [this](uint64_t each) { return !store_.Remove(each).ok(); });
  return ids;
}

absl::StatusOr<Json> Asker::NextEvent(uint64_t id, const Strings& names, absl::Duration patience,
                                      const StopToken& stop) {
  if (id != 0 && Own(id).empty()) return NotOwn(id);
  Json event;
  const auto take = [&](StoredCard& card) {
    const auto found = std::ranges::find_if(
        card.events, [&names](const auto& each) { return names.empty() || Has(names, each.name); });
    if (found == card.events.end()) return NotFound("no such event");
    event = ToJson(*found).Set("artifact_id", card.id);
    card.events.erase(found);
    return absl::OkStatus();
  };
  const Deadline deadline = Deadline::After(Bounded(patience), stop);
  FileWatch changes;
  ABX_TRY(store_.Notify(changes));
  while (!stop.stopped()) {
    bool any = false;
    for (const uint64_t each : Own(id)) {
      StoredCard copy = store_.Get(each).value_or(StoredCard());
      any = any || copy.kind == "artifact";
      // Tried on a copy first, which needs no turn at writing.
      if (take(copy).ok() && store_.Change(each, take).ok()) return event;
    }
    if (!any || !changes.Await(deadline).ok()) break;
  }
  return Json();
}

}  // namespace agentbox
