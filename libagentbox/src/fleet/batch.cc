#include "fleet/batch.h"

#include "base/file_watch.h"
#include "base/thread.h"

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

Results RunSideBySide(const Runner& runner, std::vector<BatchEntry> entries, size_t jobs,
                      const RunObserver& observer, const BatchRequests& requests,
                      const fs::path& cancel_file) {
  if (jobs == 0) jobs = kUsualJobs;
  // Runs of one agent cannot share its HOME.
  if (runner.store().project->manifest.persistent_home) jobs = 1;
  SharedObserver shared(observer);
  std::vector<RunResult> results;
  std::map<size_t, Run> live;
  std::vector<StopSource> ended(entries.size());
  FileWatch watch;
  if (!cancel_file.empty()) watch.Add(cancel_file.parent_path());
  absl::Status failure;
  unsigned cancels = 0;
  const auto wanted = [&] {
    return failure.ok() && cancels == 0 && results.size() < entries.size();
  };
  const auto start = [&](BatchEntry& entry) -> absl::Status {
    ABX_LET(Run run,
            runner.Start(std::move(entry.plan), shared.For(entry.label), ended[results.size()]));
    ABX_TRY(CallHost(entry.on_start, run.id()));
    live.emplace(results.size(), std::move(run));
    results.emplace_back();
    return absl::OkStatus();
  };
  do {
    const BatchRequests::Seen seen = requests.Look();
    const unsigned asked = std::max<unsigned>(
        seen.cancels, seen.left || (!cancel_file.empty() && Exists(cancel_file)));
    for (; cancels < asked; ++cancels) {
      for (const auto& entry : live) entry.second.Cancel();
    }
    while (live.size() < jobs && wanted()) failure = start(entries[results.size()]);
    if (live.empty()) break;

    std::vector<StopToken> news = {seen.changed.token()};
    for (const auto& entry : live) news.push_back(ended[entry.first].token());
    watch.Await({StopSource::Under(news).token()}).IgnoreError();
    std::erase_if(live, [&](const auto& entry) {
      const auto& [index, run] = entry;
      if (!ended[index].stopped()) return false;
      const absl::StatusOr<RunResult> result = run.Wait();
      failure.Update(result.status());
      if (result.ok()) results[index] = *result;
      const std::string_view word = result.ok() ? RunStatusName(result->status) : "interrupted";
      failure.Update(CallHost(shared.For(entries[index].label).on_progress,
                              Progress{.text = Cat("Run ", run.id(), ' ', word)}));
      return true;
    });
  } while (!live.empty() || wanted());
  ABX_TRY(failure);
  return results;
}

void BatchRequests::Cancel() {
  const std::lock_guard lock(mutex_);
  ++seen_.cancels;
  std::exchange(seen_.changed, {}).Stop();
}

void BatchRequests::Leave() {
  const std::lock_guard lock(mutex_);
  seen_.left = true;
  std::exchange(seen_.changed, {}).Stop();
}

BatchRequests::Seen BatchRequests::Look() const {
  const std::lock_guard lock(mutex_);
  return seen_;
}

absl::StatusOr<Batch> Batch::Impl::Start(Work work, std::string job, UniqueFd lock) {
  auto impl = std::make_unique<Impl>(std::move(job), std::move(lock));
  ABX_LET(impl->thread_, StartThread([self = impl.get(), work = std::move(work)] {
            Results results = work(self->requests_);
            self->lock_.Reset();
            self->promise_.set_value(std::move(results));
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
void Batch::Cancel() const { impl_->requests_.Cancel(); }
void Batch::Leave() const { impl_->requests_.Leave(); }

}  // namespace agentbox
