// Several runs of one task: replays, and the best of many.

#include <future>
#include <mutex>

#include "agentbox/compare.h"
#include "base/error.h"
#include "base/thread.h"
#include "run/plan.h"
#include "run/records.h"
#include "run/run_directory.h"

namespace agentbox {
namespace {

constexpr size_t kMaxRuns = 100;
constexpr size_t kMaxJobs = 4;

struct Entry {
  std::string label;
  RunPlan plan;
};

absl::Status CheckCount(size_t count) {
  if (count >= 1 && count <= kMaxRuns) return absl::OkStatus();
  return TooLarge("that makes ", count, " runs; the number must be from 1 to ", kMaxRuns);
}

}  // namespace

class Batch::Impl {
 public:
  static absl::StatusOr<std::unique_ptr<Impl>> Start(std::shared_ptr<const Runs::Context> context,
                                                     std::vector<Entry> entries, size_t jobs,
                                                     bool pick, RunObserver observer) {
    // Runs of one agent cannot share its HOME.
    if (context->project.manifest.persistent_home) jobs = 1;
    auto batch =
        std::make_unique<Impl>(std::move(context), std::move(entries), std::move(observer));
    ABX_ASSIGN_OR_RETURN(batch->thread_, StartThread([self = batch.get(), jobs, pick] {
                           self->promise_.set_value(self->Carry(jobs == 0 ? kMaxJobs : jobs, pick));
                         }));
    return batch;
  }

  Impl(std::shared_ptr<const Runs::Context> context, std::vector<Entry> entries,
       RunObserver observer)
      : context_(std::move(context)),
        entries_(std::move(entries)),
        observer_(std::move(observer)),
        result_(promise_.get_future()) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { Cancel(); }

  std::shared_future<absl::StatusOr<std::vector<RunResult>>> result() const { return result_; }

  void Cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    for (const Run& run : runs_) run.Cancel();
  }

 private:
  // One callback at a time, across all the runs.
  template <typename... Args>
  std::function<void(Args...)> Serial(const std::function<void(Args...)>& callback) {
    if (!callback) return {};
    return [this, &callback](Args... args) {
      const std::lock_guard lock(observer_mutex_);
      callback(args...);
    };
  }

  RunObserver ObserverFor(const std::string& label) {
    RunObserver observer{.on_output = Serial(observer_.on_output),
                         .on_event = Serial(observer_.on_event),
                         .approve = observer_.approve};
    if (const auto tell = Serial(observer_.on_progress)) {
      observer.on_progress = [tell, label](const Progress& progress) {
        tell({progress.kind, Cat('[', label, "] ", progress.text)});
      };
    }
    return observer;
  }

  absl::Status StartNext() {
    Entry& entry = entries_[runs_.size()];
    ABX_ASSIGN_OR_RETURN(
        Run run, RunAccess::Start(context_, std::move(entry.plan), ObserverFor(entry.label)));
    const std::lock_guard lock(mutex_);
    if (cancelled_) run.Cancel();
    runs_.push_back(std::move(run));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<RunResult>> Carry(size_t jobs, bool pick) {
    absl::Status failure;
    std::vector<size_t> live;
    const auto wanted = [&] {
      const std::lock_guard lock(mutex_);
      return failure.ok() && !cancelled_ && runs_.size() < entries_.size();
    };
    do {
      while (live.size() < jobs && wanted()) {
        failure = StartNext();
        if (failure.ok()) live.push_back(runs_.size() - 1);
      }
      std::erase_if(live, [&](size_t index) {
        if (!runs_[index].WaitFor(absl::Milliseconds(10))) return false;
        const absl::StatusOr<RunResult> result = runs_[index].Wait();
        failure.Update(result.status());
        const std::string_view word = result.ok() ? RunStatusName(result->status) : "interrupted";
        failure.Update(CallHost(ObserverFor(entries_[index].label).on_progress,
                                Progress{.text = Cat("Run ", runs_[index].id(), ' ', word)}));
        return true;
      });
    } while (!live.empty() || wanted());
    ABX_RETURN_IF_ERROR(failure);
    std::vector<RunResult> results;
    for (const Run& run : runs_) results.push_back(*run.Wait());
    if (pick && !results.empty()) {
      ABX_RETURN_IF_ERROR(
          ReplaceFile(RunDirectory::BestIn(context_->RunDirectory(results.back().id)),
                      results[BestRun(results)].id, 0600));
    }
    return results;
  }

  std::shared_ptr<const Runs::Context> context_;
  std::vector<Entry> entries_;
  RunObserver observer_;
  std::mutex observer_mutex_;
  std::mutex mutex_;  // Only the thread changes `runs_`, so only its changes need this.
  std::vector<Run> runs_;
  bool cancelled_ = false;
  std::promise<absl::StatusOr<std::vector<RunResult>>> promise_;
  std::shared_future<absl::StatusOr<std::vector<RunResult>>> result_;
  std::jthread thread_;
};

absl::StatusOr<Batch> Runs::Replay(const ReplayOptions& options, RunObserver observer) const {
  ABX_ASSIGN_OR_RETURN(const RunResult earlier, Get(options.run));
  const std::vector<std::string> agents =
      options.agents.empty() ? std::vector{earlier.agent} : options.agents;
  ABX_RETURN_IF_ERROR(CheckCount(std::min(options.repeat, kMaxRuns + 1) * agents.size()));
  std::vector<Entry> entries;
  for (const std::string& agent : agents) {
    RunOptions each = options.changes;
    each.replay = earlier.id;
    each.agent = agent.substr(0, agent.find(':'));
    if (each.agent != agent) each.model = agent.substr(each.agent.size() + 1);
    ABX_ASSIGN_OR_RETURN(const RunPlan plan, RunPlan::Make(context_, each));
    for (size_t round = 1; round <= options.repeat; ++round)
      entries.push_back({options.repeat == 1 ? agent : Cat(agent, ' ', round), plan});
  }
  ABX_ASSIGN_OR_RETURN(auto batch, Batch::Impl::Start(context_, std::move(entries), options.jobs,
                                                      /*pick=*/false, std::move(observer)));
  return Batch(std::move(batch));
}

absl::StatusOr<Batch> Runs::BestOf(const RunOptions& options, size_t count, size_t jobs,
                                   RunObserver observer) const {
  ABX_RETURN_IF_ERROR(CheckCount(count));
  if (options.terminal) return Invalid("several runs cannot share a terminal; give a task");
  ABX_ASSIGN_OR_RETURN(RunPlan plan, RunPlan::Make(context_, options));
  if (std::optional<uint64_t>& budget = plan.session.policy.box.limits.tokens) {
    if (*budget < count) return Invalid("the budget must have a token for each run");
    *budget /= count;
  }
  std::vector<Entry> entries;
  for (size_t round = 1; round <= count; ++round) entries.push_back({Cat(round), plan});
  ABX_ASSIGN_OR_RETURN(auto batch, Batch::Impl::Start(context_, std::move(entries), jobs,
                                                      /*pick=*/true, std::move(observer)));
  return Batch(std::move(batch));
}

Batch::Batch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

absl::StatusOr<std::vector<RunResult>> Batch::Wait() const { return impl_->result().get(); }
void Batch::Cancel() const { impl_->Cancel(); }

}  // namespace agentbox
