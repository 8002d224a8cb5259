#include "base/error.h"
#include "fleet/fleet.h"
#include "fleet/orchestrators.h"
#include "fleet/submitter.h"

namespace agentbox {
namespace {

class OnCluster : public OrchestratorAdapter {
 public:
  explicit OnCluster(Runner runner) : runner_(std::move(runner)), store_(runner_.store()) {}

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    ABX_ASSIGN_OR_RETURN(const Redactor redactor,
                         JobRedactor(store_.project->manifest, store_.state));
    ABX_ASSIGN_OR_RETURN(const JobRecord job,
                         SubmitToCluster(store_, {OptionsFor(request)}, 1, redactor, {}));
    return SpawnedAgent{.id = IdOf(job), .status = "running"};
  }

  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    std::vector<SpawnedAgent> agents;
    for (const JobRecord& job : JobRecord::All(store_)) {
      if (job.local() || job.tasks().size() != 1) continue;
      const bool sound = Advance(job).ok();
      const std::string run = job.ResultOf(store_.runs, 0).value_or(RunResult()).id;
      const char* status = run.empty() && !Exists(job.File("cancelled")) ? "running" : "terminated";
      agents.push_back({IdOf(job), sound ? status : "error", run});
    }
    return agents;
  }

  // A worker's output arrives with its receipt.
  absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from) override {
    ABX_ASSIGN_OR_RETURN(const JobRecord job, Find(id));
    absl::Status status = Advance(job);
    if (job.ResultOf(store_.runs, 0)) return LocalOrchestrator(runner_)->Poll(id, from);
    if (Exists(job.File("cancelled"))) status = absl::CancelledError("it was cancelled");
    if (status.ok() || from > 0) return std::vector<AgentEvent>();
    return std::vector{
        AgentEvent{0, "error", Json::Object({{"message", Cat(status.message())}}).Canonical()}};
  }

  absl::Status Terminate(std::string_view id) override {
    ABX_ASSIGN_OR_RETURN(const JobRecord job, Find(id));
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

std::shared_ptr<OrchestratorAdapter> ClusterOrchestrator(Runner runner) {
  return std::make_shared<OnCluster>(std::move(runner));
}

}  // namespace agentbox
