#include "journal/committer.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/thread.h"
#include "base/timestamp.h"
#include "journal/checkpoint.h"
#include "journal/event.h"
#include "journal/journal_impl.h"
#include "journal/store.h"

namespace agentbox {
namespace {

constexpr auto kFlushDelay = std::chrono::milliseconds(50);
constexpr size_t kBatchEvents = 4096;
// Past these, Queue waits for the disk instead of using more memory.
constexpr size_t kMaxQueuedEvents = 4 * kBatchEvents;
constexpr size_t kMaxQueuedBytes = size_t{8} << 20;

absl::Status Validate(const Draft& draft) {
  // The fields around the data take under 512 bytes.
  constexpr size_t kMaxDataBytes = Journal::kMaxEventBytes - 512;
  if (!IsJournalName(draft.stream) || !IsJournalName(draft.kind)) {
    return Invalid("a stream's name and an event's kind must be 1 to 64 of A-Z a-z 0-9 . _ -");
  }
  if (draft.data.json().size() > kMaxDataBytes) {
    return TooLarge("the event is larger than the limit of 1 MiB; split it");
  }
  return absl::OkStatus();
}

}  // namespace

// The streams that one transaction touches.
class Committer::Batch {
 public:
  explicit Batch(Transaction& txn) : txn_(txn) {}

  // An error means that nothing of `drafts` was added.
  absl::Status Add(std::span<const Draft> drafts, Strings* events) {
    for (const Draft& draft : drafts) {
      if (!streams_.contains(draft.stream)) {
        ABX_LET(StreamState stream, LoadOrStartStream(txn_, draft.stream));
        streams_[draft.stream].state = std::move(stream);
      }
      if (streams_[draft.stream].state.sealed) {
        return Unready("stream ", draft.stream, " is sealed and takes no more events");
      }
    }
    for (const Draft& draft : drafts) {
      Write(draft);
      if (events != nullptr) events->push_back(json_);
    }
    return absl::OkStatus();
  }

  absl::Status Sign(const Identity& identity) {
    for (auto& [name, stream] : streams_) {
      if (stream.added == 0) continue;
      const Frontier& tree = stream.state.tree;
      ABX_LET(stream.state.checkpoint, Checkpoint::Sign(identity, name, tree.size, tree.Root()));
      SaveStream(txn_, stream.state);
    }
    return absl::OkStatus();
  }

  // The main stream as it now is, if it has changed and `head` admits what it was.
  absl::StatusOr<std::optional<StreamState>> Main(const HeadFile& head) const {
    const auto main = streams_.find(Cat(kMainStream));
    if (main == streams_.end() || main->second.added == 0) return std::nullopt;
    ABX_TRY(head.Admit(main->second.state.tree.size - main->second.added));
    return main->second.state;
  }

 private:
  struct Touched {
    StreamState state;
    uint64_t added = 0;
  };

  void Write(const Draft& draft) {
    if (const int64_t millis = absl::ToUnixMillis(draft.time); millis != millis_) {
      millis_ = millis;
      timestamp_ = FormatTimestamp(draft.time);
    }
    if (const std::string& why = draft.data.degraded(); !why.empty()) {
      Write(draft, "redaction.degraded", Json::Object({{"reason", why}}).Canonical(),
            Source::kObserved);
    }
    for (const std::string& name : draft.names)
      NameNextEvent(txn_, streams_[draft.stream].state, name);
    Write(draft, draft.kind, draft.data.json(), draft.source);
  }

  void Write(const Draft& draft, std::string_view kind, std::string_view data, Source source) {
    Touched& stream = streams_[draft.stream];
    json_.clear();
    AppendEvent(json_, {.data = data,
                        .kind = kind,
                        .prev = ToHex(AsBytes(stream.state.head)),
                        .seq = stream.state.tree.size,
                        .source = source,
                        .stream = draft.stream,
                        .ts = timestamp_});
    AddEvent(txn_, stream.state, json_);
    stream.state.sealed = kind == kSealKind;
    ++stream.added;
  }

  Transaction& txn_;
  std::map<std::string, Touched> streams_;
  std::string json_;
  int64_t millis_ = -1;
  std::string timestamp_;
};

Committer::Committer(std::shared_ptr<Database> database, Identity identity)
    : database_(std::move(database)), identity_(std::move(identity)) {}

Committer::~Committer() {
  if (!flusher_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_flusher_.notify_one();
  flusher_.join();
  Flush().IgnoreError();
}

absl::StatusOr<Strings> Committer::Commit(std::vector<Draft> drafts) {
  ABX_TRY(CheckOwner());
  for (const Draft& draft : drafts) ABX_TRY(Validate(draft));
  Waiter waiter;
  waiter.drafts = std::move(drafts);
  std::unique_lock lock(mutex_);
  Await(waiter, lock);
  ABX_TRY(waiter.status);
  return std::move(waiter.events);
}

absl::Status Committer::Queue(Draft draft) {
  ABX_TRY(CheckOwner());
  ABX_TRY(Validate(draft));
  std::unique_lock lock(mutex_);
  if (!failing_.ok() || database_->read_only() || queued_.size() >= kMaxQueuedEvents ||
      queued_bytes_ >= kMaxQueuedBytes) {
    Waiter waiter;
    Await(waiter, lock);
    ABX_TRY(waiter.status);
  }
  if (!flusher_.joinable()) {
    ABX_LET(flusher_, StartThread([this] { FlushInBackground(); }));
  }
  queued_bytes_ += draft.data.json().size();
  queued_.push_back(std::move(draft));
  if (queued_.size() == 1 || queued_.size() == kBatchEvents) wake_flusher_.notify_one();
  return absl::OkStatus();
}

// A forked child has the queue and the mutex as they were, but not the threads that were using
// them.
absl::Status Committer::CheckOwner() const {
  return getpid() == owner_ ? absl::OkStatus()
                            : Unready("the journal was opened before a fork; open it again");
}

absl::Status Committer::Flush() {
  ABX_TRY(CheckOwner());
  if (database_->read_only()) return absl::OkStatus();
  Waiter waiter;
  std::unique_lock lock(mutex_);
  Await(waiter, lock);
  ABX_TRY(waiter.status);
  return std::exchange(dropped_, absl::OkStatus());
}

void Committer::Await(Waiter& waiter, std::unique_lock<std::mutex>& lock) {
  waiters_.push_back(&waiter);
  while (!waiter.done) {
    if (writing_) {
      committed_.wait(lock);
    } else {
      WriteWaiting(lock);
    }
  }
}

void Committer::WriteWaiting(std::unique_lock<std::mutex>& lock) {
  std::vector<Draft> queued = std::exchange(queued_, {});
  const size_t queued_bytes = std::exchange(queued_bytes_, 0);
  const std::vector<Waiter*> waiters = std::exchange(waiters_, {});
  writing_ = true;
  lock.unlock();

  absl::Status dropped;
  std::optional<StreamState> main;
  const auto write = [&](Transaction& txn) -> absl::Status {
    Batch batch(txn);
    for (const Draft& draft : queued) dropped.Update(batch.Add({&draft, 1}, nullptr));
    for (Waiter* waiter : waiters) {
      waiter->events.clear();
      waiter->status = batch.Add(waiter->drafts, &waiter->events);
    }
    ABX_TRY(batch.Sign(identity_));
    ABX_LET(main, batch.Main(head_));
    return absl::OkStatus();
  };
  const absl::Status status = database_->Write(write);
  if (status.ok()) queued.clear();
  if (status.ok() && main) head_.Note(*main);

  lock.lock();
  failing_ = status;
  if (status.ok()) {
    dropped_.Update(dropped);
  } else {
    queued_.insert(queued_.begin(), std::move_iterator(queued.begin()),
                   std::move_iterator(queued.end()));
    queued_bytes_ += queued_bytes;
  }
  for (Waiter* waiter : waiters) {
    waiter->status.Update(status);
    waiter->done = true;
  }
  writing_ = false;
  committed_.notify_all();
}

void Committer::FlushInBackground() {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    wake_flusher_.wait(lock, [this] { return closing_ || !queued_.empty(); });
    wake_flusher_.wait_for(lock, kFlushDelay, [this] {
      return closing_ || (failing_.ok() && queued_.size() >= kBatchEvents);
    });
    if (queued_.empty()) continue;
    Waiter waiter;
    Await(waiter, lock);
  }
}

}  // namespace agentbox
