#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "agentbox/events.h"
#include "agentbox/journal.h"
#include "base/files.h"
#include "base/stop.h"

namespace agentbox {

// The kinds that the events slot's records have in the journal.
inline constexpr std::string_view kDispatchedKind = "event";
inline constexpr std::string_view kImportedKind = "event.imported";

// Nothing for an event of another kind.
std::optional<EventRecord> ToRecord(const Event& event);

// Feeds one sink from the journal. It gets the events that were dispatched for it, by any process,
// and so never another project's. A cursor in the journal's database says how far it has come.
class EventFeed {
 public:
  // The sink's name is that of `lock_file`. `stop` is raised to cut a delivery short.
  static absl::StatusOr<std::shared_ptr<EventFeed>> Start(Journal journal,
                                                          const fs::path& lock_file,
                                                          std::shared_ptr<EventAdapter> sink,
                                                          StopSource stop);
  EventFeed(Journal journal, fs::path lock_file, std::shared_ptr<EventAdapter> sink,
            StopSource stop);
  // A sink that is working gets a moment to catch up.
  ~EventFeed();

  std::string name() const { return lock_file_.filename(); }
  // Says that there is a new event.
  void Wake();
  absl::Status Flush(absl::Duration patience);

 private:
  void Run();
  // Whether it reached the end.
  absl::StatusOr<bool> Deliver();

  Journal journal_;
  fs::path lock_file_;
  std::shared_ptr<EventAdapter> sink_;
  StopSource stop_;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t asked_ = 0;
  uint64_t done_ = 0;  // All that was there when `asked_` had this value has been delivered.
  bool hurry_ = false;
  bool closing_ = false;
  absl::Status failure_;
  std::jthread thread_;
};

}  // namespace agentbox
