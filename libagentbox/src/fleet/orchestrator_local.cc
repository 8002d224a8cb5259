// Agents as boxed runs on this machine. Any process can list, watch and stop them.

#include <list>
#include <mutex>

#include "base/encoding.h"
#include "base/error.h"
#include "fleet/orchestrators.h"
#include "record/stream.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPollBytes = size_t{1} << 20;

class Local : public OrchestratorAdapter {
 public:
  explicit Local(Runner runner) : runner_(std::move(runner)), runs_(runner_.store().runs) {}

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    ABX_ASSIGN_OR_RETURN(Run run, runner_.Start(runner_.Plan(OptionsFor(request)), {}));
    const SpawnedAgent agent{
        .id = Cat(kAgentPrefix, run.id()), .status = "running", .run = run.id()};
    const std::lock_guard lock(mutex_);
    live_.remove_if([](const Run& other) { return other.WaitFor(absl::ZeroDuration()); });
    live_.push_back(std::move(run));
    return agent;
  }

  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    ABX_ASSIGN_OR_RETURN(const std::vector<RunResult> results, runs_.List());
    std::vector<SpawnedAgent> agents;
    for (const RunResult& result : results) {
      const char* ended = result.status == RunStatus::kInterrupted ? "error" : "terminated";
      if (result.kind == "run")
        agents.push_back({Cat(kAgentPrefix, result.id),
                          result.status == RunStatus::kRunning ? "running" : ended, result.id});
    }
    return agents;
  }

  absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from) override {
    // Asked first, so that no output can come after the end.
    ABX_ASSIGN_OR_RETURN(const RunResult result, Find(id));
    std::vector<AgentEvent> events;
    size_t bytes = 0;
    ABX_RETURN_IF_ERROR(runs_.Events(result.id, from, [&](const Event& event) {
      const std::optional<CommandOutput> output = As<CommandOutput>(event);
      if (!output) return true;
      events.push_back({event.seq, ToJson(output->channel).bytes(),
                        Json::Object({{"data", output->text.text}}).Canonical()});
      bytes += event.data.size();
      return bytes < kMaxPollBytes;
    }));
    // The end lies after whatever a run could have written.
    constexpr uint64_t kLast = uint64_t{1} << 52;
    if (result.status == RunStatus::kRunning || bytes >= kMaxPollBytes || from > kLast)
      return events;
    if (result.status == RunStatus::kInterrupted) {
      const std::string why = result.outcome.empty() ? "its process died" : result.outcome;
      events.push_back({kLast, "error", Json::Object({{"message", why}}).Canonical()});
    } else {
      const Json end =
          Json::Object({{"code", result.exit_status}, {"status", RunStatusName(result.status)}});
      events.push_back({kLast, "exit", end.Canonical()});
    }
    return events;
  }

  absl::Status Terminate(std::string_view id) override {
    ABX_ASSIGN_OR_RETURN(const RunResult result, Find(id));
    return runs_.Cancel(result.id).status();
  }

 private:
  absl::StatusOr<RunResult> Find(std::string_view id) const {
    std::string_view run = id;
    if (!Consume(run, kAgentPrefix) || !IsLowerHex(run, 12))
      return NotFound("there is no agent ", id);
    return runs_.Get(run);
  }

  Runner runner_;
  RunStore runs_;
  std::mutex mutex_;
  std::list<Run> live_;
};

}  // namespace

RunOptions OptionsFor(const SpawnRequest& request) {
  return {.agent = request.agent,
          .task = request.task.empty() ? request.command : request.task,
          .model = request.model,
          .command = request.command,
          .args = request.args,
          .grants = {.env = request.env}};
}

std::shared_ptr<OrchestratorAdapter> LocalOrchestrator(Runner runner) {
  return std::make_shared<Local>(std::move(runner));
}

}  // namespace agentbox
