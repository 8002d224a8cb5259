// Several runs at once.

#include "compare/batch.h"

#include <mutex>

#include "agentbox/compare.h"
#include "base/error.h"
#include "base/thread.h"
#include "run/run_directory.h"

namespace agentbox {
namespace {

constexpr size_t kUsualJobs = 4;

// Gives each run an observer, so that the host's gets one callback at a time.
class SharedObserver {
 public:
  explicit SharedObserver(const RunObserver& observer) : observer_(observer) {}

  RunObserver For(const std::string& label) {
    RunObserver observer{.on_progress = Serial(observer_.on_progress),
                         .on_output = Serial(observer_.on_output),
                         .on_event = Serial(observer_.on_event),
                         .approve = observer_.approve};
    if (observer.on_progress && !label.empty()) {
      observer.on_progress = [tell = observer.on_progress, label](const Progress& progress) {
        tell({progress.kind, Cat('[', label, "] ", progress.text)});
      };
    }
    return observer;
  }

 private:
  template <typename... Args>
  std::function<void(Args...)> Serial(const std::function<void(Args...)>& callback) {
    if (!callback) return {};
    return [this, &callback](Args... args) {
      const std::lock_guard lock(mutex_);
      callback(args...);
    };
  }

  const RunObserver& observer_;
  std::mutex mutex_;
};

}  // namespace

absl::Status CheckRunCount(size_t count, size_t most) {
  if (count >= 1 && count <= most) return absl::OkStatus();
  return TooLarge("that makes ", count, " runs; the number must be from 1 to ", most);
}

Results RunSideBySide(const RunServices::Context& context, std::vector<BatchEntry> entries,
                      size_t jobs, const RunObserver& observer, const Wishes& wishes,
                      const fs::path& cancel_file) {
  if (jobs == 0) jobs = kUsualJobs;
  // Runs of one agent cannot share its HOME.
  if (context->project.manifest.persistent_home) jobs = 1;
  SharedObserver shared(observer);
  std::vector<RunResult> results;
  std::map<size_t, Run> live;
  absl::Status failure;
  unsigned cancels = 0;
  const auto wanted = [&] {
    return failure.ok() && cancels == 0 && results.size() < entries.size();
  };
  const auto start = [&](BatchEntry& entry) -> absl::Status {
    ABX_ASSIGN_OR_RETURN(Run run,
                         RunAccess::Start(context, std::move(entry.plan), shared.For(entry.label)));
    ABX_RETURN_IF_ERROR(CallHost(entry.on_start, run.id()));
    live.emplace(results.size(), std::move(run));
    results.emplace_back();
    return absl::OkStatus();
  };
  do {
    const unsigned asked = std::max<unsigned>(
        wishes.cancels, wishes.dropped || (!cancel_file.empty() && Exists(cancel_file)));
    for (; cancels < asked; ++cancels) {
      for (const auto& entry : live) entry.second.Cancel();
    }
    while (live.size() < jobs && wanted()) failure = start(entries[results.size()]);
    std::erase_if(live, [&](const auto& entry) {
      const auto& [index, run] = entry;
      if (!run.WaitFor(absl::Milliseconds(10))) return false;
      const absl::StatusOr<RunResult> result = run.Wait();
      failure.Update(result.status());
      if (result.ok()) results[index] = *result;
      const std::string_view word = result.ok() ? RunStatusName(result->status) : "interrupted";
      failure.Update(CallHost(shared.For(entries[index].label).on_progress,
                              Progress{.text = Cat("Run ", run.id(), ' ', word)}));
      return true;
    });
  } while (!live.empty() || wanted());
  ABX_RETURN_IF_ERROR(failure);
  return results;
}

absl::StatusOr<Batch> Runs::BestOf(const RunOptions& options, size_t count, size_t jobs,
                                   RunObserver observer) const {
  ABX_RETURN_IF_ERROR(CheckRunCount(count));
  if (options.terminal) return Invalid("several runs cannot share a terminal; give a task");
  ABX_ASSIGN_OR_RETURN(RunPlan plan, RunPlan::Make(context_, options));
  if (std::optional<uint64_t>& budget = plan.session.policy.box.limits.tokens) {
    if (*budget < count) return Invalid("the budget must have a token for each run");
    *budget /= count;
  }
  std::vector<BatchEntry> entries;
  for (size_t round = 1; round <= count; ++round) entries.push_back({Cat(round), plan});
  return Batch::Impl::Start(
      "",
      [context = context_, entries, jobs,
       observer = std::move(observer)](const Wishes& wishes) -> Results {
        ABX_ASSIGN_OR_RETURN(std::vector<RunResult> results,
                             RunSideBySide(context, entries, jobs, observer, wishes));
        if (results.empty()) return results;
        ABX_RETURN_IF_ERROR(
            ReplaceFile(RunDirectory::BestIn(context->RunDirectory(results.back().id)),
                        results[BestRun(results)].id, 0600));
        return results;
      });
}

absl::StatusOr<Batch> Batch::Impl::Start(std::string job, Work work) {
  auto impl = std::make_unique<Impl>(std::move(job));
  ABX_ASSIGN_OR_RETURN(impl->thread_, StartThread([self = impl.get(), work = std::move(work)] {
                         self->promise_.set_value(work(self->wishes_));
                       }));
  return Batch(std::move(impl));
}

Batch::Batch(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Batch::Batch(Batch&& other) noexcept = default;
Batch& Batch::operator=(Batch&& other) noexcept = default;
Batch::~Batch() = default;

const std::string& Batch::job() const { return impl_->job_; }
absl::StatusOr<std::vector<RunResult>> Batch::Wait() const {
  return std::shared_future(impl_->result_).get();
}
void Batch::Cancel() const { ++impl_->wishes_.cancels; }
void Batch::Leave() const { impl_->wishes_.dropped = true; }

}  // namespace agentbox
