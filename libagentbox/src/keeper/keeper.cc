#include "keeper/keeper.h"

#include <malloc.h>

#include "base/thread.h"

namespace agentbox {

void Keeper::Run(UniqueFd socket, OpenRunner open) {
  Keeper keeper(std::move(open));
  {
    KeeperLink link(std::move(socket));
    KeeperCalls::ServeOne(link, std::tie(keeper), {});
    if (keeper.run_) keeper.desk_->Serve(std::move(link), std::move(keeper.viewer_));
  }
  if (keeper.run_) keeper.run_->Wait().IgnoreError();
  // What opening took is of no more use, and a keeper may now lie idle for long.
  if (keeper.why_bound_.empty()) malloc_trim(0);
  for (std::unique_lock lock(keeper.mutex_); !keeper.tending_.empty() || !keeper.done_.empty();) {
    keeper.ended_.wait(lock, [&keeper] { return !keeper.done_.empty(); });
    keeper.done_.clear();
  }
}

absl::StatusOr<SessionFacts> Keeper::Open(const Opening& opening, Hold hold) {
  why_bound_ = opening.why_bound;
  ABX_LET(Runner opened, open_(opening));
  const Runner& runner = runner_.emplace(std::move(opened));
  ABX_LET(RunPlan plan, RunPlan::ForLiveSession(runner.store(), opening.options));
  return Launch(std::move(plan), std::move(hold), std::nullopt);
}

absl::StatusOr<Joined> Keeper::Start(const Opening& opening, RunOptions options, Hold hold,
                                     UniqueFd ending) {
  ABX_LET(const Runner runner, open_(opening));
  ABX_LET(desk_, RunDesk::Create(options.terminal && Trim(options.task).empty()));
  options.input_fd = desk_->agent_input();
  ABX_LET(RunPlan plan, runner.Plan(std::move(options)));
  RunObserver observer = desk_->gallery().Observer({}, hold);
  viewer_ = std::make_shared<Viewer>(std::move(hold), std::move(ending));
  desk_->gallery().Admit(viewer_);
  ABX_LET(run_, runner.StartAt(desk_, std::move(plan), std::move(observer)));
  return desk_->Describe();
}

absl::StatusOr<SessionFacts> Keeper::Launch(RunPlan plan, Hold hold,
                                            const std::optional<LiveRun::Origin>& origin) {
  ABX_LET(Flag changed, Flag::Create());
  auto session = std::make_shared<KeptSession>(*this, std::move(changed));
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): Open comes first.
  ABX_TRY(session->Begin(*runner_, std::move(plan), std::move(hold)));
  {
    const std::lock_guard lock(mutex_);
    const auto place = tending_.emplace(tending_.end());
    absl::StatusOr<std::jthread> thread = StartThread([this, place, session]() mutable {
      std::exchange(session, nullptr)->Tend();
      const std::lock_guard leaving(mutex_);
      done_.splice(done_.end(), tending_, place);
      ended_.notify_one();
    });
    if (!thread.ok()) tending_.erase(place);
    ABX_LET(*place, std::move(thread));
  }
  return session->Prepare(origin);
}

}  // namespace agentbox
