#pragma once

#include <atomic>
#include <deque>

#include "agentbox/events.h"
#include "agentbox/journal.h"
#include "base/file_watch.h"
#include "base/json.h"

namespace agentbox {

inline constexpr std::string_view kActionKind = "agent_action";
inline constexpr std::string_view kInboundKind = "inbound";

// An event of the events slot, in the shapes that subscribers get.
struct Announcement {
  explicit Announcement(const EventRecord& record);

  uint64_t position;
  bool is_action;
  Json event;
  std::string frame;  // The whole WebSocket message.
};

// Reads each event once for all subscribers, and keeps the latest. Safe on any thread.
class EventHub {
 public:
  using Items = std::vector<std::shared_ptr<const Announcement>>;

  // `announce` is called when there are new events.
  EventHub(Events events, Journal journal, std::function<void()> announce)
      : events_(std::move(events)), journal_(std::move(journal)), announce_(std::move(announce)) {}

  // Takes in what is new in the journal.
  absl::Status CatchUp();
  // It wakes at each commit to the journal, by any process.
  FileWatch WatchJournal() const;
  // Catches up at each commit while there are subscribers, and sleeps while there are none.
  void Follow(const StopToken& stop);
  void CountSubscriber();
  // Some of the events at `next` and later, which it moves past them.
  Items Read(uint64_t& next, size_t most);
  // The latest agent actions, oldest first, and the position after them.
  std::pair<Items, uint64_t> Latest(size_t most) const;

  std::atomic<size_t> subscribers = 0;
  std::atomic<uint64_t> emitted = 0;

 private:
  Events events_;
  Journal journal_;
  std::function<void()> announce_;
  std::mutex reading_;
  mutable std::mutex mutex_;
  std::condition_variable_any subscribed_;
  std::deque<std::shared_ptr<const Announcement>> kept_;
  size_t kept_bytes_ = 0;
  uint64_t first_ = 0;  // All from here to `end_` are kept.
  uint64_t end_ = 0;
};

}  // namespace agentbox
