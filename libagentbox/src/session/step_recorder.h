#pragma once

#include <deque>

#include "session/step_book.h"

namespace agentbox {

// Cuts a session into steps. At a cut it only copies what has changed; all else happens on a thread
// of its own, so the agent does not wait for it. Safe on any thread.
class StepRecorder {
 public:
  enum class CutBy : uint8_t { kCalls, kClaims, kPauses, kHost };

  StepRecorder(RecordedSession& session, Telemetry& telemetry)
      : session_(session), telemetry_(telemetry) {}
  ~StepRecorder() { Stop(); }

  // Once the workspace is ready, and before any of the next three. By default the root is the
  // workspace's directory.
  absl::Status Begin(CutBy cut_by, bool uses_tools = false, StepWorkspace::OpenRoot open_root = {});
  // For a box whose calls are to be recorded.
  CallTap Tap();
  // Takes what an agent says that it said, called, or got back.
  absl::Status Claim(MessagePart part);
  // As LiveSession::MarkStep.
  absl::Status Mark(const std::string& text);
  bool has_cut() const { return has_cut_; }

  // Once no box is at work, and while the root can still be opened. Later cuts are refused.
  void Stop();
  // After that, and after the work has been saved.
  absl::Status Finish();

 private:
  using Job = std::function<absl::Status(StepBook&)>;

  // Cuts, and has `then` follow. `bytes` is what that holds.
  absl::Status Cut(Job then, size_t bytes = 0);
  absl::Status Post(Job job, size_t bytes = 0);
  void Work();
  void WatchForPauses();

  RecordedSession& session_;
  Telemetry& telemetry_;
  CutBy cut_by_ = CutBy::kHost;
  std::unique_ptr<StepWorkspace> workspace_;
  std::unique_ptr<StepBook> book_;

  std::mutex cut_mutex_;
  std::atomic<bool> has_cut_ = false;
  bool awaits_claim_ = true;  // The next claim begins a step.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::pair<Job, size_t>> jobs_;
  size_t held_bytes_ = 0;
  absl::Status failure_;
  StopSource stop_;
  std::jthread worker_;
  std::jthread watcher_;
};

}  // namespace agentbox
