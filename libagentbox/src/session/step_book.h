#pragma once

#include "session/call_log.h"
#include "session/step_notices.h"
#include "session/step_workspace.h"

namespace agentbox {

// What has happened since the last cut.
struct StepCut {
  CaughtChanges changes = {};
  Doings doings = {};
  absl::Time time = absl::Now();
};

// Decides which step each cut belongs to, and records the steps. They are numbered as they end, so
// each one's files follow from those of the one before. One thread at a time.
class StepBook {
 public:
  StepBook(RecordedSession& session, StepWorkspace& workspace, Telemetry& telemetry,
           bool uses_tools);

  // Each call of the next three comes after one of this, for the same moment.
  absl::Status Take(const StepCut& cut);
  absl::Status BeginCall(const CallOpening& opening);
  // Ends the step that is under way, and begins one that passed no broker.
  absl::Status BeginClaimed(std::string_view cut_by, ModelMessage said);
  // Ends a step if files have changed.
  absl::Status Pause();

  absl::Status EndCall(const TappedCall* call) { return calls_.End(call); }
  absl::Status EndCalls() { return calls_.EndAll(); }
  // Adds to what the claimed step that is under way says.
  void Add(MessagePart part);
  // After the work has been saved. With `even_empty`, a run that has had no step gets one.
  absl::Status Finish(bool even_empty);

 private:
  struct OpenStep {
    std::string cut_by;
    StepReply reply = {};
    bool parallel = false;
  };
  enum class Files : uint8_t { kNone, kCaught, kLast };

  absl::Status Start();
  absl::Status Open(StepReply reply);
  // The last of them gets the files and the doings.
  absl::Status CloseThose(const std::function<bool(const OpenStep&)>& ends, Files files);
  absl::Status Record(const OpenStep& step, const StepWorkspace::Saved& saved,
                      const Doings& doings);
  void Describe(const StepWorkspace::Saved& saved, StepTaken& event) const;
  std::vector<StepFlag> Review(const OpenStep& step, const StepWorkspace::Saved& saved,
                               bool ran_tests);
  void Trace(const OpenStep& step) const;

  RecordedSession& session_;
  StepWorkspace& workspace_;
  Telemetry& telemetry_;
  CallLog calls_;
  StepNotices notices_;
  bool started_ = false;
  uint64_t steps_ = 0;
  std::vector<OpenStep> open_;
  std::map<uint64_t, std::vector<MessagePart>> unanswered_;  // Tool calls, by their conversations.
  Doings doings_;
  absl::Time now_ = absl::Now();
  absl::Time last_end_ = now_;
};

}  // namespace agentbox
