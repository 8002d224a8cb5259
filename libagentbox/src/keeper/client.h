#pragma once

#include "keeper/keeper.h"

namespace agentbox {

// Empty if abx-keeper is not installed.
fs::path KeeperProgram();
// It has this process's variables and directory, as the work would have had here.
absl::Status StartKeeper(const fs::path& program, const UniqueFd& socket);

// A host's end of one live session, which all of its handles share. Each call that is under way has
// a connection of its own. Safe on any thread.
class KeeperClient {
 public:
  // With `why_bound`, or where the keeper's program is missing, `runner` serves it in this process.
  static absl::StatusOr<std::shared_ptr<KeeperClient>> Open(const Runner& runner,
                                                            const SessionOptions& options,
                                                            RunObserver observer,
                                                            std::string why_bound);
  static absl::StatusOr<std::shared_ptr<KeeperClient>> Attach(const RunStore& runs,
                                                              std::string_view run,
                                                              RunObserver observer);
  absl::StatusOr<std::shared_ptr<KeeperClient>> Fork(const std::string& savepoint,
                                                     RunObserver observer);

  template <auto kMethod>
  auto Call(const auto&... arguments)
      -> decltype(SessionCalls::Call<kMethod>(std::declval<KeeperLink&>(), arguments...)) {
    ABX_LET(KeeperLink link, TakeLink());
    auto result = SessionCalls::Call<kMethod>(link, arguments...);
    ABX_TRY(GiveBack(std::move(link)));
    return result;
  }

  const SessionFacts& facts() const { return facts_; }
  const Actor& agent() const { return agent_; }
  absl::Status Detach(std::optional<absl::Duration> idle);
  absl::StatusOr<RunResult> Finish();
  // As when the LiveSession is destroyed.
  void Leave();

 private:
  // A keeper in this process, which is waited for when its last session has let go.
  using Hosted = std::shared_ptr<std::jthread>;
  using Ask = std::function<absl::StatusOr<SessionFacts>(const Hold&)>;

  static absl::StatusOr<std::shared_ptr<KeeperClient>> Take(RunObserver observer, const Ask& ask,
                                                            Hosted hosted);
  KeeperClient(SessionFacts facts, Actor agent)
      : facts_(std::move(facts)), agent_(std::move(agent)) {}

  absl::StatusOr<KeeperLink> TakeLink();
  // An error if the keeper has gone.
  absl::Status GiveBack(KeeperLink link);
  absl::Status Lost();
  void Close(absl::Status why);

  SessionFacts facts_;
  Actor agent_;
  bool attached_ = false;
  pid_t owner_ = getpid();
  std::mutex finish_mutex_;
  std::optional<absl::StatusOr<RunResult>> finished_;

  std::mutex mutex_;
  absl::Status closed_;
  Hosted hosted_;
  std::unique_ptr<Audience> audience_;
  std::vector<KeeperLink> idle_;
};

}  // namespace agentbox
