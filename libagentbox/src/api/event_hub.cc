#include "api/event_hub.h"

#include "api/app.h"
#include "journal/journal_impl.h"
#include "net/websocket.h"
#include "rpc/message.h"

namespace agentbox {
namespace {

constexpr size_t kMaxKept = 1000;
constexpr size_t kMaxKeptBytes = size_t{8} << 20;
constexpr size_t kPieceBytes = size_t{64} << 10;
// How far back in the journal a server that starts looks for them.
constexpr uint64_t kHistory = 10000;

}  // namespace

Announcement::Announcement(const EventRecord& record)
    : position(record.position),
      is_action(record.event.kind == kActionKind),
      event(Parsed(record.event.payload)) {
  const int64_t time = absl::ToUnixMillis(record.time);
  const bool inbound = record.event.kind == kInboundKind;
  if (!is_action && !inbound) event = Parsed(record.ToJson());
  event.Set("id", position);
  if (is_action) event.Set("timestamp", time);
  const std::string type = is_action || inbound ? record.event.kind : "event";
  const std::string name =
      inbound && event["type"].str() == "user_interaction" ? "user_interaction" : type;
  const Json params = Json::Object({{"type", name},
                                    {"event", event},
                                    {"message_type", 35},
                                    {"protocol_version", 2},
                                    {"timestamp", time}});
  frame = Frame(Opcode::kText, RpcNotification("notifications/" + name, params).Canonical());
}

absl::Status EventHub::CatchUp() {
  const std::lock_guard one_reader(reading_);
  ABX_LET(const uint64_t latest, events_.End());
  if (const std::lock_guard lock(mutex_); latest > end_ + kHistory) {
    first_ = end_ = latest - kHistory;
    kept_.clear();
    kept_bytes_ = 0;
  }
  bool news = false;
  const auto keep = [&](const EventRecord& record) {
    auto item = std::make_shared<const Announcement>(record);
    const std::lock_guard lock(mutex_);
    kept_bytes_ += item->frame.size();
    kept_.push_back(std::move(item));
    end_ = record.position + 1;
    for (; kept_.size() > kMaxKept || kept_bytes_ > kMaxKeptBytes; kept_.pop_front()) {
      kept_bytes_ -= kept_.front()->frame.size();
      first_ = kept_.front()->position + 1;
    }
    return news = true;
  };
  ABX_LET(const uint64_t end, events_.Follow({.first = end_}, absl::ZeroDuration(), keep));
  if (news) announce_();
  const std::lock_guard lock(mutex_);
  end_ = end;
  return absl::OkStatus();
}

FileWatch EventHub::WatchJournal() const {
  FileWatch commits;
  JournalAccess::Of(journal_).database().Notify(commits);
  return commits;
}

void EventHub::CountSubscriber() {
  const std::lock_guard lock(mutex_);
  ++subscribers;
  subscribed_.notify_all();
}

void EventHub::Follow(const StopToken& stop) {
  const auto wanted = [this] { return subscribers > 0; };
  for (const Deadline deadline{stop}; !stop.stopped();) {
    if (std::unique_lock lock(mutex_); !deadline.Await(subscribed_, lock, wanted).ok()) return;
    const FileWatch commits = WatchJournal();
    do {
      CatchUp().IgnoreError();
    } while (wanted() && commits.Await(deadline).ok());
  }
}

EventHub::Items EventHub::Read(uint64_t& next, size_t most) {
  Items items;
  size_t bytes = 0;
  const auto take = [&](std::shared_ptr<const Announcement> item) {
    bytes += item->frame.size();
    next = item->position + 1;
    items.push_back(std::move(item));
    return items.size() < most && bytes < kPieceBytes;
  };
  std::unique_lock lock(mutex_);
  if (next >= first_) {
    auto item = std::ranges::lower_bound(kept_, next, {}, &Announcement::position);
    while (item != kept_.end() && take(*item)) ++item;
    if (item == kept_.end()) next = std::max(next, end_);
    return items;
  }
  lock.unlock();
  const auto visit = [&take](const EventRecord& record) {
    return take(std::make_shared<const Announcement>(record));
  };
  const absl::StatusOr<uint64_t> reached =
      events_.Follow({.first = next}, absl::ZeroDuration(), visit);
  if (reached.ok()) next = *reached;
  return items;
}

std::pair<EventHub::Items, uint64_t> EventHub::Latest(size_t most) const {
  Items items;
  const std::lock_guard lock(mutex_);
  for (auto item = kept_.rbegin(); item != kept_.rend() && items.size() < most; ++item) {
    if ((*item)->is_action) items.push_back(*item);
  }
  std::ranges::reverse(items);
  return {std::move(items), end_};
}

}  // namespace agentbox
