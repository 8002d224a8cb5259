#include "record/so_far.h"

#include "record/host_tally.h"
#include "record/stream.h"

namespace agentbox {
namespace {

constexpr size_t kMaxRunFlags = 50;
constexpr size_t kMaxRunModels = 10;

}  // namespace

void NoteStep(const StepTaken& step, RunResult& summary) {
  summary.steps = step.step;
  Extend(summary.flags, step.flags);
  summary.flags.resize(std::min(summary.flags.size(), kMaxRunFlags));
}

void NoteModel(const std::string& model, RunResult& summary) {
  if (!model.empty() && summary.models.size() < kMaxRunModels && !Has(summary.models, model))
    summary.models.push_back(model);
}

absl::Status AddWhatHappened(const Journal& journal, RunResult& run) {
  if (run.status != RunStatus::kRunning && run.status != RunStatus::kInterrupted)
    return absl::OkStatus();
  const std::string id = run.id.substr(0, run.id.find(':'));
  ABX_LET(const StreamInfo stream, journal.Stream(id));
  // One that was sealed a moment ago is still described as it was.
  if (stream.sealed && run.status != RunStatus::kRunning) return absl::OkStatus();
  HostTally hosts;
  ABX_TRY(journal.Read(id, 0, [&](const Event& event) {
    if (const auto allowed = As<EgressAllowed>(event)) hosts.Add(*allowed);
    if (const auto closed = As<EgressClosed>(event)) hosts.Add(*closed);
    if (const auto failed = As<EgressFailed>(event)) hosts.Add(*failed);
    if (const auto denied = As<EgressDenied>(event)) hosts.Add(*denied);
    if (const auto step = As<StepTaken>(event)) NoteStep(*step, run);
    if (const auto call = As<ModelCalled>(event); call && call->purpose.text == "step")
      NoteModel(call->model, run);
    return true;
  }));
  hosts.Report(run);
  return absl::OkStatus();
}

}  // namespace agentbox
