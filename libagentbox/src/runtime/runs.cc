// The public handle. Each method hands over to the module whose job it is.

#include "agent/login.h"
#include "compare/export.h"
#include "fleet/fleet.h"
#include "fleet/job.h"
#include "inbox/card_store.h"
#include "keeper/client.h"
#include "keeper/run_client.h"
#include "landing/landing.h"
#include "project/conversation.h"
#include "project/receipts.h"
#include "project/run_search.h"
#include "project/step_history.h"
#include "project/stored_work.h"
#include "project/verification.h"
#include "record/so_far.h"
#include "run/looking_back.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

// Sets `waiting`, since cards are a floor above the record. They are read once, if at all.
class WaitingRuns {
 public:
  explicit WaitingRuns(const ProjectStore& store) : store_(store) {}

  void operator()(RunResult& run) {
    if (run.status != RunStatus::kRunning || !Exists(store_.state.directory() / "inbox")) return;
    if (!cards_)
      cards_ = Inbox::Impl(store_.project, store_.state).All().value_or(std::vector<StoredCard>());
    run.waiting = run.waiting || std::ranges::any_of(*cards_, [&run](const Card& card) {
                    return card.run == run.id && card.waiting && !card.answered;
                  });
  }

 private:
  const ProjectStore& store_;
  std::optional<std::vector<StoredCard>> cards_;
};

}  // namespace

Runs::Runs(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<Run> Runs::Start(const RunOptions& options, RunObserver observer) const {
  const fs::path keeper = options.detachable && impl_->why_bound.empty() ? KeeperProgram() : "";
  if (!keeper.empty()) return StartKeptRun(impl_->store(), keeper, options, std::move(observer));
  return impl_->runner.Start(impl_->runner.Plan(options), std::move(observer));
}
absl::StatusOr<Run> Runs::Rejoin(std::string_view run, const Seat& seat,
                                 RunObserver observer) const {
  return RejoinRun(impl_->store().runs, run, seat, std::move(observer));
}
absl::Status Runs::Allow(std::string_view run, const Strings& hosts) const {
  return AllowForRun(impl_->store().runs, run, hosts);
}
absl::StatusOr<Run> Runs::Shell(std::string_view run, const Strings& argv, const Seat& seat,
                                RunObserver observer) const {
  return OpenShell(impl_->runner, run, argv, seat, std::move(observer));
}
absl::StatusOr<Run> Runs::Exec(const ExecOptions& options, RunObserver observer) const {
  return impl_->runner.Start(RunPlan::ForExec(impl_->store(), options), std::move(observer));
}
absl::StatusOr<Run> Runs::Rerun(const Verification& receipt, const RerunOptions& options,
                                RunObserver observer) const {
  return impl_->runner.Start(RunPlan::ForRerun(impl_->store(), receipt, options),
                             std::move(observer));
}
absl::StatusOr<Run> Runs::CheckHead(const RangeReport& report, const std::optional<Strings>& checks,
                                    const Grants& grants, RunObserver observer) const {
  return impl_->runner.Start(RunPlan::ForHead(impl_->store(), report, checks, grants),
                             std::move(observer));
}

absl::StatusOr<Audit> Runs::GetAudit(absl::Time since) const {
  ABX_LET(std::vector<RunResult> runs, List());
  std::erase_if(runs, [since](const RunResult& run) { return run.started < since; });
  for (RunResult& run : runs) {
    // Only a seal lists hosts, and one of these may have none.
    if (run.status == RunStatus::kRunning || run.status == RunStatus::kInterrupted)
      run = Get(run.id).value_or(run);
  }
  return Audit::Of(runs, since);
}

absl::StatusOr<Session> Runs::Open(const SessionOptions& options, RunObserver observer) const {
  ABX_LET(auto session, impl_->runner.Open(options, std::move(observer)));
  return Session(std::move(session));
}

absl::StatusOr<LiveSession> Runs::OpenLive(const SessionOptions& options,
                                           RunObserver observer) const {
  ABX_LET(auto client,
          KeeperClient::Open(impl_->runner, options, std::move(observer), impl_->why_bound));
  return LiveSession(std::move(client));
}
absl::StatusOr<LiveSession> Runs::Attach(std::string_view run, RunObserver observer) const {
  ABX_LET(auto client, KeeperClient::Attach(impl_->store().runs, run, std::move(observer)));
  return LiveSession(std::move(client));
}

absl::StatusOr<Batch> Runs::Replay(const ReplayOptions& options, RunObserver observer) const {
  return Fleet(impl_->runner).Replay(options, std::move(observer));
}
absl::StatusOr<Batch> Runs::BestOf(const RunOptions& options, size_t count, size_t jobs,
                                   RunObserver observer) const {
  return Fleet(impl_->runner).BestOf(options, count, jobs, std::move(observer));
}
absl::StatusOr<Batch> Runs::StartAll(const std::vector<RunOptions>& tasks, size_t jobs,
                                     RunObserver observer) const {
  return Fleet(impl_->runner).StartAll(tasks, jobs, std::move(observer));
}
absl::StatusOr<Batch> Runs::ResumeJob(std::string_view job, RunObserver observer) const {
  return Fleet(impl_->runner).ResumeJob(job, std::move(observer));
}
absl::StatusOr<bool> Runs::CancelJob(std::string_view job) const {
  return Fleet(impl_->runner).CancelJob(job);
}
absl::StatusOr<std::vector<RunResult>> Runs::JobResults(std::string_view job) const {
  ABX_LET(const JobRecord found, JobRecord::Find(impl_->store(), job));
  return found.Results(impl_->store().runs);
}
absl::StatusOr<JobInfo> Runs::GetJob(std::string_view job) const {
  ABX_LET(const JobRecord found, JobRecord::Find(impl_->store(), job));
  return found.Describe(impl_->store().runs);
}
absl::StatusOr<std::vector<JobInfo>> Runs::Jobs() const {
  std::vector<JobInfo> jobs;
  for (const JobRecord& job : JobRecord::All(impl_->store()))
    jobs.push_back(job.Describe(impl_->store().runs));
  return jobs;
}

absl::Status Runs::Login(const LoginOptions& options) const {
  const ProjectStore& store = impl_->store();
  ABX_TRY(store.project.CheckReady());
  return LogIn(store.project->manifest, store.state, options);
}
absl::StatusOr<bool> Runs::Logout(const std::string& agent) const {
  return LogOut(impl_->store().project->manifest, impl_->store().state, agent);
}

absl::StatusOr<std::vector<RunResult>> Runs::List(size_t limit) const {
  ABX_LET(std::vector<RunResult> runs, impl_->store().runs.List(limit));
  std::ranges::for_each(runs, WaitingRuns(impl_->store()));
  return runs;
}
absl::StatusOr<FoundRuns> Runs::Search(const RunQuery& query) const {
  return SearchRuns(impl_->store(), query, WaitingRuns(impl_->store()));
}
absl::StatusOr<RunResult> Runs::Get(std::string_view run) const {
  ABX_LET(RunResult result, impl_->store().runs.Get(run));
  WaitingRuns(impl_->store())(result);
  ABX_TRY(AddWhatHappened(impl_->store().journal, result));
  return result;
}
absl::StatusOr<Review> Runs::GetReview(std::string_view run) const {
  ABX_LET(RunResult result, Get(run));
  return ReviewOf(impl_->store(), std::move(result));
}
absl::StatusOr<std::string> Runs::Answer(std::string_view run) const {
  return FinalAnswer(impl_->store().runs, run);
}
absl::StatusOr<RunResult> Runs::Choose(std::string_view run) const {
  return impl_->store().runs.Choose(run);
}
absl::StatusOr<std::vector<RunResult>> Runs::WithReplays(std::string_view run) const {
  ABX_LET(std::vector<RunResult> runs, impl_->store().runs.WithReplays(run));
  for (RunResult& each : runs) ABX_TRY(AddWhatHappened(impl_->store().journal, each));
  return runs;
}
absl::StatusOr<bool> Runs::Cancel(std::string_view run) const {
  return impl_->store().runs.Cancel(run);
}
absl::Status Runs::Events(std::string_view run, uint64_t first,
                          const std::function<bool(const Event&)>& visit) const {
  return impl_->store().runs.Events(run, first, visit);
}
absl::StatusOr<std::string> Runs::LatestCheckpoint(std::string_view run) const {
  return impl_->store().runs.LatestCheckpoint(run);
}

absl::StatusOr<std::vector<Step>> Runs::Steps(std::string_view run,
                                              const StepOptions& options) const {
  return StepsOfRun(impl_->store().runs, run, options);
}
absl::StatusOr<std::vector<Step>> Runs::SearchSteps(std::string_view text,
                                                    std::string_view run) const {
  return agentbox::SearchSteps(impl_->store().runs, impl_->store().project->root, text, run);
}
absl::StatusOr<std::vector<BlamedLine>> Runs::Blame(std::string_view run,
                                                    const fs::path& file) const {
  return BlameFile(impl_->store(), run, file);
}
absl::StatusOr<Bisection> Runs::Bisect(const BisectOptions& options, RunObserver observer) const {
  return agentbox::Bisect(impl_->runner, options, std::move(observer));
}
absl::StatusOr<Playback> Runs::PlayBack(const PlaybackOptions& options,
                                        RunObserver observer) const {
  return agentbox::PlayBack(impl_->runner, options, std::move(observer));
}
absl::StatusOr<Strings> Runs::CheckoutStep(std::string_view run, const fs::path& directory,
                                           uint64_t step) const {
  return CheckOutRun(impl_->store(), run, directory, "", step);
}
absl::StatusOr<std::string> Runs::ExportMessages(std::string_view run) const {
  std::string lines;
  ABX_TRY(agentbox::ExportMessages(impl_->store().runs, run, IntoString(lines)));
  return lines;
}
absl::StatusOr<std::string> Runs::ExportTrajectory(std::string_view run) const {
  return TrajectoryOf(impl_->store().runs, run);
}

absl::Status Runs::Diff(std::string_view run, const Writer& out, const DiffOptions& options) const {
  return DiffRun(impl_->store(), run, options,
                 [&out](std::string_view piece) { return CallHost(out, piece); });
}
absl::StatusOr<Landing> Runs::Land(std::string_view run, const LandOptions& options) const {
  return LandRun(impl_->store(), run, options);
}
absl::Status Runs::Apply(std::string_view run, bool allow_secrets) const {
  return Land(run, {.allow_secrets = allow_secrets}).status();
}
absl::StatusOr<Strings> Runs::ApplyWithMarkers(std::string_view run, bool allow_secrets) const {
  ABX_LET(Landing landing, Land(run, {.markers = true, .allow_secrets = allow_secrets}));
  return std::move(landing.conflicts);
}
absl::StatusOr<std::string> Runs::Commit(std::string_view run, const std::string& branch,
                                         bool allow_secrets) const {
  if (branch.empty()) return Invalid("'' cannot be the name of a branch");
  ABX_LET(Landing landing, Land(run, {.branch = branch, .allow_secrets = allow_secrets}));
  return std::move(landing.commit);
}
absl::StatusOr<PullRequest> Runs::OpenPullRequest(std::string_view run,
                                                  const PullRequestOptions& options) const {
  return ProposeRun(impl_->store(), run, options);
}
absl::StatusOr<Strings> Runs::Checkout(std::string_view run, const fs::path& directory,
                                       const std::string& savepoint) const {
  return CheckOutRun(impl_->store(), run, directory, savepoint);
}

absl::StatusOr<fs::path> Runs::Promote(std::string_view run, const std::string& name,
                                       const fs::path& directory) const {
  ABX_LET(const RunResult result, Choose(run));
  ABX_LET(const std::vector<Verification> verdicts, VerifyChain(result.id));
  const ProjectStore& store = impl_->store();
  return PromoteRun(store.runs, result, verdicts[0], name, store.project->root, directory);
}
absl::StatusOr<std::string> Runs::ExportPage(std::string_view run, bool allow_secrets) const {
  ABX_LET(RunResult result, Get(run));
  // Where a killed run's files cannot be made a patch, the rest is still of use.
  ABX_LET(Review review,
          ReviewOf(impl_->store(), WithWork(impl_->store(), result).value_or(result)));
  ABX_LET(const std::vector<Verification> verdicts, VerifyChain(review.run.id));
  return PageOf(impl_->store(), std::move(review), verdicts[0], allow_secrets);
}

absl::StatusOr<std::string> Runs::Export(std::string_view run, const ExportOptions& options) const {
  std::string receipt;
  ABX_TRY(ExportTo(run, options, IntoString(receipt)));
  return receipt;
}
absl::Status Runs::ExportTo(std::string_view run, const ExportOptions& options,
                            const Writer& out) const {
  return ExportRun(impl_->store(), run, options, out);
}
absl::Status Runs::ExportFile(std::string_view run, const ExportOptions& options,
                              const fs::path& file) const {
  return ExportRunToFile(impl_->store(), run, options, file);
}
absl::StatusOr<std::string> Runs::Signer(std::string_view run) const {
  return SignerOf(impl_->store(), run);
}

absl::StatusOr<std::vector<Verification>> Runs::VerifyChain(std::string_view run,
                                                            std::string_view signer) const {
  const ProjectStore& store = impl_->store();
  return VerifyRecord(store.runs, store.state, store.journal, run, signer);
}
absl::StatusOr<Verification> Runs::VerifySince(std::string_view checkpoint,
                                               std::string_view signer) const {
  return agentbox::VerifySince(impl_->store().state, impl_->store().journal, checkpoint, signer);
}

absl::Status Runs::Backup(const fs::path& directory, bool with_key) const {
  return BackUp(impl_->store().state, impl_->store().journal, directory, with_key);
}
absl::StatusOr<PruneReport> Runs::Prune(const PruneOptions& options) const {
  return PruneRuns(impl_->store(), options);
}

}  // namespace agentbox
