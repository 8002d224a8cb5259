#pragma once

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include <absl/time/clock.h>

#include "agentbox/journal.h"
#include "base/database.h"
#include "journal/head_file.h"

namespace agentbox {

// An event that has no place in its stream yet.
struct Draft {
  std::string stream;
  std::string kind;
  RedactedJson data;
  Source source = Source::kObserved;
  absl::Time time = absl::Now();
  Strings names = {};  // To find it by, through Journal::Impl::Named.
};

// Turns drafts from many threads into few commits. Whichever thread finds no commit under way
// writes everything that is waiting.
class Committer {
 public:
  Committer(std::shared_ptr<Database> database, Identity identity);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  // Before the first commit.
  void KeepHeadIn(HeadFile head) { head_ = std::move(head); }

  // Commits all of `drafts` or none, after whatever is queued. Returns the events as stored.
  absl::StatusOr<Strings> Commit(std::vector<Draft> drafts);
  absl::Status Queue(Draft draft);
  // Also reports, once, a queued event that was dropped because its stream was sealed.
  absl::Status Flush();

 private:
  struct Waiter {
    std::vector<Draft> drafts;
    Strings events;
    absl::Status status;
    bool done = false;
  };
  class Batch;

  absl::Status CheckOwner() const;
  void Await(Waiter& waiter, std::unique_lock<std::mutex>& lock);
  void WriteWaiting(std::unique_lock<std::mutex>& lock);
  void FlushInBackground();

  std::shared_ptr<Database> database_;
  Identity identity_;
  pid_t owner_ = getpid();
  HeadFile head_;  // For the thread that is writing.

  std::mutex mutex_;
  std::condition_variable committed_;
  std::condition_variable wake_flusher_;
  std::vector<Draft> queued_;
  size_t queued_bytes_ = 0;
  std::vector<Waiter*> waiters_;
  bool writing_ = false;
  bool closing_ = false;
  absl::Status failing_;  // Of the last commit.
  absl::Status dropped_;
  std::jthread flusher_;
};

}  // namespace agentbox
