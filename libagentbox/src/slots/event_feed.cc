#include "slots/event_feed.h"

#include "base/thread.h"
#include "record/slot_events.h"

namespace agentbox {
namespace {

constexpr absl::Duration kFirstDelay = absl::Milliseconds(100);
constexpr absl::Duration kLongestDelay = absl::Seconds(10);
constexpr absl::Duration kGrace = absl::Seconds(2);
// After a crash, at most this many come again.
constexpr size_t kBatch = 64;

}  // namespace

absl::StatusOr<std::shared_ptr<EventFeed>> EventFeed::Start(Journal journal,
                                                            const fs::path& lock_file,
                                                            std::shared_ptr<EventAdapter> sink,
                                                            StopSource stop) {
  ABX_TRY(MakePrivateDirectories(lock_file.parent_path()));
  auto feed =
      std::make_shared<EventFeed>(std::move(journal), lock_file, std::move(sink), std::move(stop));
  ABX_LET(feed->thread_, StartThread([self = feed.get()] { self->Run(); }));
  return feed;
}

EventFeed::~EventFeed() {
  std::unique_lock lock(mutex_);
  const auto settled = [this] { return done_ == asked_ || !failure_.ok(); };
  Deadline::After(kGrace).Await(changed_, lock, settled).IgnoreError();
  lock.unlock();
  stop_.Stop();
}

void EventFeed::Wake() {
  const std::lock_guard lock(mutex_);
  ++asked_;
  changed_.notify_all();
}

absl::Status EventFeed::Flush(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  const uint64_t wanted = ++asked_;
  hurry_ = true;
  changed_.notify_all();
  if (Deadline::After(timeout).Await(changed_, lock, [&] { return done_ >= wanted; }).ok())
    return absl::OkStatus();
  return absl::UnavailableError(Cat("the sink does not have every event yet; they are kept for it",
                                    failure_.ok() ? "" : ": ", failure_.message()));
}

void EventFeed::Run() {
  std::unique_lock lock(mutex_);
  const Deadline open{stop_.token()};
  absl::Duration delay = kFirstDelay;
  while (open.Await(changed_, lock, [this] { return done_ < asked_; }).ok() && !stop_.stopped()) {
    const uint64_t asked = asked_;
    hurry_ = false;
    lock.unlock();
    const absl::StatusOr<bool> finished = Deliver();
    lock.lock();
    failure_ = finished.status();
    if (finished.value_or(false)) done_ = asked;
    changed_.notify_all();
    if (!finished.ok())
      open.Within(delay).Await(changed_, lock, [this] { return hurry_; }).IgnoreError();
    delay = finished.ok() ? kFirstDelay : std::min(2 * delay, kLongestDelay);
  }
}

absl::StatusOr<bool> EventFeed::Deliver() {
  // One process at a time, for the order.
  ABX_LET(const UniqueFd lock, LockFile(lock_file_, {stop_.token()}));
  Database& database = JournalAccess::Of(journal_).database();
  const std::string key = 'c' + name();
  ABX_LET(const uint64_t first,
          database.Query<uint64_t>([&](Transaction& txn) { return txn.Number(key); }));
  uint64_t cursor = first;
  size_t sent = 0;
  absl::Status status;
  const absl::Status read = journal_.Read(kMainStream, first, [&](const Event& event) {
    if (const auto record = SinkOf(event) == name() ? ToRecord(event) : std::nullopt) {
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
  ABX_TRY(status);
  return sent < kBatch;
}

}  // namespace agentbox
