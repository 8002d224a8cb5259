#include "inbox/asker.h"

#include <fcntl.h>

#include "agentbox/text.h"
#include "base/crypto.h"
#include "base/subprocess.h"
#include "base/trees.h"
#include "box/layout.h"
#include "inbox/markdown.h"
#include "privacy/masking_stream.h"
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
  ABX_TRY(exact_.Open(desk));
  return desk_ = ResolveExisting(desk);
}

void Asker::RemoveDesk() {
  const std::lock_guard lock(mutex_);
  if (desk_.empty()) return;
  exact_.Close();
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

CardDetail Asker::DetailOf(const CardRequest& request, const Json& words) const {
  const auto image = [&](const std::string& path) {
    // As a repository's viewer would look for it, and then as its author's shell would.
    absl::StatusOr<std::string> bytes;
    for (const fs::path& place : {request.source.parent_path() / path, fs::path(path),
                                  fs::path(Cat(kWorkspacePath, '/', path))}) {
      bytes = ReadOwn(place, kMaxImageBytes);
      if (!absl::IsNotFound(bytes.status()) && !absl::IsPermissionDenied(bytes.status())) break;
    }
    return bytes;
  };
  CardDetail detail{.content = words["content"].bytes()};
  detail.tree =
      ParseMarkdown(request.kind == "document" ? detail.content : words["body"].bytes(), image);
  if (request.kind == "artifact") detail.images = ImagesNamedIn(detail.content, image);
  return detail;
}

absl::StatusOr<WholeCard> Asker::Compose(const CardRequest& request, const std::string& nonce) {
  if (Trim(request.title).empty()) return Invalid("the title is empty");
  if (request.title.size() > kMaxTitleBytes)
    return TooLarge("the title is over the limit of 500 bytes");
  if (request.content.size() > kMaxCardContentBytes)
    return TooLarge("the content is over the limit of 1 MiB");
  Json words = ToJson<Card>(request).Set("percent", request.percent);
  if (words.Canonical().size() > kMaxCardBytes)
    return TooLarge("the card is over the limit of 64 KiB; show a document instead");
  words.Set("asker", origin_.name).Set("content", request.content);
  const Redactor& redactor = origin_.events.redactor();
  ABX_LET(const RedactedJson redacted, JsonRedactor::Foreign(redactor, words));
  ABX_LET(const Json stored, Json::Parse(redacted.json()));
  WholeCard whole{FromJson<StoredCard>(stored), DetailOf(request, stored)};
  StoredCard& card = whole.card;
  // Our own words are set again, so that no rule can change them.
  card.kind = request.kind;
  card.destination = request.destination;
  card.run = origin_.run;
  if (card.level.empty()) card.level = "info";
  card.revision = absl::ToUnixMicros(absl::Now());
  card.nonce = nonce;
  card.redacted = redacted.json() != words.Canonical();
  // What can come back as the answer is not masked.
  bool masked = false;
  for (const char* name : {"title", "body", "content"})
    words.Set(name, MaskGranted(redactor, words[name], masked));
  exact_.Hold(nonce, FromJson<Card>(words.Set("redacted", masked)),
              card.redacted ? std::optional(DetailOf(request, words)) : std::nullopt);
  return whole;
}

absl::StatusOr<StoredCard> Asker::Raise(const CardRequest& request,
                                        std::optional<absl::Duration> patience) {
  if (Own(0).size() >= kMaxOwnCards) return TooLarge("100 cards are open, which is the limit");
  ABX_LET(const fs::path desk, Desk());
  ABX_LET(const std::string nonce, RandomHex(16));
  ABX_LET(WholeCard composed, Compose(request, nonce));
  auto& [card, detail] = composed;
  card.desk = desk.filename();
  card.waiting = patience.has_value();
  card.created = absl::Now();
  card.expires = card.created + (patience ? Bounded(*patience) : kShownFor);
  std::unique_lock lock(mutex_);
  std::erase_if(recent_, [](absl::Time then) { return absl::Now() - then > absl::Seconds(10); });
  recent_.push_back(card.created);
  card.collapsed = recent_.size() > 3;
  lock.unlock();
  absl::Status raised = store_.Add(card, detail);
  if (raised.ok())
    raised =
        origin_.events.Append(CardRaised{card.id, card.asker, {card.kind}, card.level, card.title});
  if (!raised.ok()) {
    store_.Remove(card.id).IgnoreError();
    exact_.Release(nonce);
    return raised;
  }
  lock.lock();
  // Await lets go of one that waits, since it needs the answer first.
  raised_[card.id] = card.waiting ? "" : nonce;
  lock.unlock();
  if (origin_.tell && (!card.collapsed || card.waiting))
    origin_.tell(Cat(card.title, " (abx inbox show ", card.id, ')'));
  if (!card.collapsed && store_.project()->manifest.cards.desktop) NotifyDesktop(card);
  return card;
}

std::vector<uint64_t> Asker::Own(uint64_t id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(raised_, [this](const auto& entry) {
    const bool gone = absl::IsNotFound(store_.Get(entry.first).status());
    if (gone) exact_.Release(entry.second);
    return gone;
  });
  std::vector<uint64_t> ids;
  for (const auto& entry : raised_) {
    if (id == 0 || id == entry.first) ids.push_back(entry.first);
  }
  return ids;
}

Card Asker::Shown(uint64_t id) { return exact_.Held(store_.Get(id).value_or(StoredCard()).nonce); }

absl::StatusOr<uint64_t> Asker::Show(const CardRequest& request, uint64_t replaced) {
  if (replaced == 0) {
    ABX_LET(const StoredCard card, Raise(request, std::nullopt));
    return card.id;
  }
  if (Own(replaced).empty()) return NotOwn(replaced);
  ABX_LET(const StoredCard before, store_.Get(replaced));
  // A question must not change under the hand that is answering it.
  if (before.kind != request.kind) return Invalid("that card is of another kind");
  ABX_LET(const WholeCard composed, Compose(request, before.nonce));
  const auto shown = [](auto& card) {
    return std::tie(card.title, card.body, card.level, card.percent, card.revision, card.redacted);
  };
  const auto change = [&](StoredCard& card) {
    shown(card) = shown(composed.card);
    return absl::OkStatus();
  };
  ABX_TRY(store_.Change(replaced, change, &composed.detail));
  return replaced;
}

absl::StatusOr<Asker::Settled> Asker::Await(const StoredCard& asked, const StopToken& stop) {
  const uint64_t id = asked.id;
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
    const ExactCards::Said said =
        exact_.Release(asked.nonce, answer->held).value_or(ExactCards::Said{answer->value});
    return Settled{"answered", said.value, said.comment};
  }
}

absl::StatusOr<Asker::Settled> Asker::Ask(const CardRequest& request, absl::Duration patience,
                                          const StopToken& stop) {
  ABX_LET(const StoredCard card, Raise(request, patience));
  absl::StatusOr<Settled> ended = Await(card, stop);
  exact_.Release(card.nonce);
  ABX_LET(Settled settled, std::move(ended));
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
  const Deadline deadline = Deadline::After(Bounded(patience), stop);
  FileWatch changes;
  ABX_TRY(store_.Notify(changes));
  do {
    std::vector<uint64_t> artifacts = Own(id);
    std::erase_if(artifacts, [this](uint64_t each) { return Shown(each).kind != "artifact"; });
    if (artifacts.empty()) break;
    StopToken arrived;
    if (Json event = exact_.TakeEvent(artifacts, names, arrived); !event.is_null()) return event;
    changes.Await({StopSource::Under({stop, arrived}).token(), deadline.at}).IgnoreError();
  } while (deadline.Check().ok());
  return Json();
}

}  // namespace agentbox
