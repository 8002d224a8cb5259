// The orchestrator slot, where each agent is a run. Any process can list, watch and stop them.

#include <list>
#include <mutex>

#include "base/encoding.h"
#include "fleet/fleet.h"
#include "fleet/submitter.h"
#include "record/stream.h"
#include "slots/built_in.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPollBytes = size_t{1} << 20;

RunOptions OptionsFor(const SpawnRequest& request) {
  return {.agent = request.agent,
          .task = request.task.empty() ? request.command : request.task,
          .model = request.model,
          .command = request.command,
          .args = request.args,
          .grants = {.env = request.env}};
}

class Local : public OrchestratorAdapter {
 public:
  explicit Local(Runner runner) : runner_(std::move(runner)), runs_(runner_.store().runs) {}

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    ABX_LET(Run run, runner_.Start(runner_.PlanOneOfMany(OptionsFor(request)), {}));
    const SpawnedAgent agent{
        .id = Cat(kAgentPrefix, run.id()), .status = "running", .run = run.id()};
    const std::lock_guard lock(mutex_);
    live_.remove_if([](const Run& other) { return other.WaitFor(absl::ZeroDuration()); });
    live_.push_back(std::move(run));
    return agent;
  }

  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    ABX_LET(const std::vector<RunResult> results, runs_.List());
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
    ABX_LET(const RunResult result, Find(id));
    std::vector<AgentEvent> events;
    size_t bytes = 0;
    ABX_TRY(runs_.Events(result.id, from, [&](const Event& event) {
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
    ABX_LET(const RunResult result, Find(id));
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

// Each agent is a job of one task.
class OnCluster : public OrchestratorAdapter {
 public:
  explicit OnCluster(Runner runner) : runner_(std::move(runner)), store_(runner_.store()) {}

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    ABX_LET(const JobRecord job, SubmitToCluster(store_, {OptionsFor(request)}, 1, {}));
    return SpawnedAgent{.id = IdOf(job), .status = "running"};
  }

  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    std::vector<SpawnedAgent> agents;
    for (const JobRecord& job : JobRecord::All(store_)) {
      if (job.local() || job.tasks().size() != 1) continue;
      const bool sound = Advance(job).ok();
      const std::string run = job.ResultOf(store_.runs, 0).value_or(RunResult()).id;
      const char* status = run.empty() && !job.cancelled() ? "running" : "terminated";
      agents.push_back({IdOf(job), sound ? status : "error", run});
    }
    return agents;
  }

  // A worker's output arrives with its receipt.
  absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from) override {
    ABX_LET(const JobRecord job, Find(id));
    absl::Status status = Advance(job);
    if (job.ResultOf(store_.runs, 0)) return Local(runner_).Poll(id, from);
    if (job.cancelled()) status = absl::CancelledError("it was cancelled");
    if (status.ok() || from > 0) return std::vector<AgentEvent>();
    return std::vector{
        AgentEvent{0, "error", Json::Object({{"message", Cat(status.message())}}).Canonical()}};
  }

  absl::Status Terminate(std::string_view id) override {
    ABX_LET(const JobRecord job, Find(id));
    return Fleet(runner_).CancelJob(job.id()).status();
  }

 private:
  static std::string IdOf(const JobRecord& job) {
    return Cat(kAgentPrefix, job.tasks()[0]["run"].str());
  }

  absl::StatusOr<JobRecord> Find(std::string_view id) const {
    for (JobRecord& job : JobRecord::All(store_)) {
      if (!job.local() && IdOf(job) == id) return std::move(job);
    }
    return NotFound("there is no agent ", id);
  }

  // At most once a second, however often it is polled.
  absl::Status Advance(const JobRecord& job) {
    const std::lock_guard guard(mutex_);
    auto& [time, status] = advanced_[job.id()];
    if (absl::Now() - time < absl::Seconds(1)) return status;
    time = absl::Now();
    if (const absl::StatusOr<UniqueFd> lock = job.Lock(); lock.ok())
      status = Submitter(store_, job, {}).Step().status();
    return status;
  }

  Runner runner_;
  const ProjectStore& store_;
  std::mutex mutex_;
  std::map<std::string, std::pair<absl::Time, absl::Status>> advanced_;
};

}  // namespace

std::shared_ptr<OrchestratorAdapter> Fleet::Orchestrator(bool cluster) const {
  if (cluster) return std::make_shared<OnCluster>(runner_);
  return std::make_shared<Local>(runner_);
}

}  // namespace agentbox
