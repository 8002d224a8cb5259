#include "slots/event_feed.h"

#include "base/error.h"
#include "base/json.h"
#include "base/thread.h"
#include "base/timestamp.h"
#include "journal/journal_impl.h"

namespace agentbox {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstDelay(100);
constexpr milliseconds kLongestDelay(10000);
constexpr milliseconds kGrace(2000);
// After a crash, at most this many come again.
constexpr size_t kBatch = 64;

}  // namespace

std::optional<EventRecord> ToRecord(const Event& event) {
  if (event.kind != kDispatchedKind && event.kind != kImportedKind) return std::nullopt;
  const Json data = Json::Parse(event.data).value_or(Json());
  const Json said =
      event.kind == kImportedKind ? Json::Parse(data["line"].str()).value_or(Json()) : data;
  return EventRecord{.urn = data["id"].bytes(),
                     .position = event.seq,
                     .time = ParseTimestamp(said["ts"].str()).value_or(event.time),
                     .agent = data["agent"].bytes(),
                     .event = {.kind = said["kind"].bytes(),
                               .payload = said["payload"].Canonical(),
                               .session_id = said["session_id"].bytes(),
                               .execution_id = said["execution_id"].bytes()}};
}

absl::StatusOr<std::shared_ptr<EventFeed>> EventFeed::Start(Journal journal,
                                                            const fs::path& lock_file,
                                                            std::shared_ptr<EventAdapter> sink,
                                                            StopSource stop) {
  ABX_RETURN_IF_ERROR(MakePrivateDirectories(lock_file.parent_path()));
  auto feed =
      std::make_shared<EventFeed>(std::move(journal), lock_file, std::move(sink), std::move(stop));
  ABX_ASSIGN_OR_RETURN(feed->thread_, StartThread([self = feed.get()] { self->Run(); }));
  return feed;
}

EventFeed::EventFeed(Journal journal, fs::path lock_file, std::shared_ptr<EventAdapter> sink,
                     StopSource stop)
    : journal_(std::move(journal)),
      lock_file_(std::move(lock_file)),
      sink_(std::move(sink)),
      stop_(std::move(stop)) {}

EventFeed::~EventFeed() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kGrace, [this] { return done_ == asked_ || !failure_.ok(); });
  closing_ = true;
  stop_.Stop();
  changed_.notify_all();
}

void EventFeed::Wake() {
  const std::lock_guard lock(mutex_);
  ++asked_;
  changed_.notify_all();
}

absl::Status EventFeed::Flush(absl::Duration patience) {
  std::unique_lock lock(mutex_);
  const uint64_t wanted = ++asked_;
  hurry_ = true;
  changed_.notify_all();
  const auto wait = absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365)));
  if (changed_.wait_for(lock, wait, [&] { return done_ >= wanted; })) return absl::OkStatus();
  return absl::UnavailableError(Cat("the sink does not have every event yet; they are kept for it",
                                    failure_.ok() ? "" : ": ", failure_.message()));
}

void EventFeed::Run() {
  std::unique_lock lock(mutex_);
  for (milliseconds delay = kFirstDelay;;) {
    changed_.wait(lock, [this] { return closing_ || done_ < asked_; });
    if (closing_) return;
    const uint64_t asked = asked_;
    hurry_ = false;
    lock.unlock();
    const absl::StatusOr<bool> finished = Deliver();
    lock.lock();
    failure_ = finished.status();
    if (finished.value_or(false)) done_ = asked;
    changed_.notify_all();
    if (!finished.ok()) changed_.wait_for(lock, delay, [this] { return closing_ || hurry_; });
    delay = finished.ok() ? kFirstDelay : std::min(2 * delay, kLongestDelay);
  }
}

absl::StatusOr<bool> EventFeed::Deliver() {
  // One process at a time, for the order.
  ABX_ASSIGN_OR_RETURN(const UniqueFd lock, TryLockFile(lock_file_));
  if (!lock) {
    std::this_thread::sleep_for(milliseconds(10));
    return false;
  }
  Database& database = JournalAccess::Of(journal_).database();
  const std::string key = 'c' + name();
  uint64_t cursor = 0;
  ABX_RETURN_IF_ERROR(database.Read([&](Transaction& txn) {
    cursor = FromOrderedKey(txn.Get(key).value_or(""));
    return absl::OkStatus();
  }));
  const uint64_t first = cursor;
  size_t sent = 0;
  absl::Status status;
  const absl::Status read = journal_.Read(kMainStream, first, [&](const Event& event) {
    const bool ours = event.kind == kDispatchedKind &&
                      Json::Parse(event.data).value_or(Json())["sink"].str() == name();
    if (const std::optional<EventRecord> record = ours ? ToRecord(event) : std::nullopt) {
      status = Guarded([&] { return sink_->Deliver(*record); });
      ++sent;
    }
    if (status.ok()) cursor = event.seq + 1;
    return status.ok() && sent < kBatch;
  });
  if (!absl::IsNotFound(read)) status.Update(read);
  if (cursor != first) {
    status.Update(database.Write([&](Transaction& txn) {
      txn.Put(key, OrderedKey(cursor));
      return absl::OkStatus();
    }));
  }
  ABX_RETURN_IF_ERROR(status);
  return sent < kBatch;
}

}  // namespace agentbox
