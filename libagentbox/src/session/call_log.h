#pragma once

#include "model/tapped_call.h"
#include "record/message_file.h"
#include "record/step_events.h"
#include "session/call_sorter.h"
#include "session/recorder.h"
#include "session/session_plan.h"

namespace agentbox {

// A reply that begins a step.
struct StepReply {
  uint64_t call = 0;
  uint64_t conversation = 0;
  uint64_t thread = 0;
  absl::Time asked = {};
  absl::Time answered = {};
  ModelMessage message = {};  // These two are not redacted.
  std::string model = {};
};

// Puts calls to a model on the record, with each message stored once. One thread at a time.
class CallLog {
 public:
  using OnReply = std::function<absl::Status(StepReply)>;

  CallLog(Recorder& recorder, const SessionPlan& plan, fs::path messages, Telemetry& telemetry,
          bool uses_tools, OnReply on_reply);

  // First concludes the calls whose replies have come. Nothing unless it is for a step.
  absl::StatusOr<std::optional<CallPlace>> Begin(const CallOpening& opening, absl::Time time);
  absl::Status End(const TappedCall* call);
  absl::Status EndAll();
  bool uses_tools() const { return sorter_.uses_tools(); }
  // Stores a message that passed no broker, and returns its digest.
  absl::StatusOr<std::string> Keep(const ModelMessage& message);

 private:
  struct OpenCall {
    std::shared_ptr<TappedCall> tapped;
    std::string path;
    std::string host;
    ModelCalled event;
    CallPlace place = {};
    bool ended = false;
  };

  absl::StatusOr<Fixed> Store(const ModelMessage& message, const Hash& identity);
  absl::Status StoreRequest(const ModelRequest& request, OpenCall& call);
  absl::Status Conclude(OpenCall& call, const TappedCall::Heard& heard, const ModelReply& reply);
  absl::Status ConcludeIf(const std::function<bool(const OpenCall&, const ModelReply&)>& is_over);
  void Trace(const OpenCall& call) const;

  Recorder& recorder_;
  const SessionPlan& plan_;
  MessageWriter messages_;
  Telemetry& telemetry_;
  CallSorter sorter_;
  OnReply on_reply_;
  uint64_t calls_ = 0;
  std::vector<OpenCall> open_;
  std::map<Hash, std::string> stored_;  // From identities to digests.
};

}  // namespace agentbox
