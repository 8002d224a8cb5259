#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "agentbox/events.h"
#include "agentbox/journal.h"
#include "base/files.h"
#include "base/stop.h"

namespace agentbox {

// Feeds one sink from the journal. It gets the events that were dispatched for it, by any process,
// and so never another project's. A cursor in the journal's database says how far it has come.
class EventFeed {
 public:
  // The sink's name is that of `lock_file`. The feed stops `stop` when it goes, which cuts a
  // delivery short.
  static absl::StatusOr<std::shared_ptr<EventFeed>> Start(Journal journal,
                                                          const fs::path& lock_file,
                                                          std::shared_ptr<EventAdapter> sink,
                                                          StopSource stop);
  EventFeed(Journal journal, fs::path lock_file, std::shared_ptr<EventAdapter> sink,
            StopSource stop)
      : journal_(std::move(journal)),
        lock_file_(std::move(lock_file)),
        sink_(std::move(sink)),
        stop_(std::move(stop)) {}
  // A sink that is working gets a moment to catch up.
  ~EventFeed();

  std::string name() const { return lock_file_.filename(); }
  // Says that there is a new event.
  void Wake();
  absl::Status Flush(absl::Duration timeout);

 private:
  void Run();
  // Whether it reached the end.
  absl::StatusOr<bool> Deliver();

  Journal journal_;
  fs::path lock_file_;
  std::shared_ptr<EventAdapter> sink_;
  StopSource stop_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t asked_ = 0;
  uint64_t done_ = 0;  // All that was there when `asked_` had this value has been delivered.
  bool hurry_ = false;
  absl::Status failure_;
  std::jthread thread_;
};

}  // namespace agentbox
