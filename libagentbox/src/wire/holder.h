#pragma once

// The two links that a host keeps open for as long as it has a live session or a run. On them the
// keeper calls its observer, and when they close, the host has gone.

#include <thread>

#include "agentbox/session.h"
#include "wire/remote.h"

namespace agentbox {

// What a host hands to the keeper.
struct Hold {
  UniqueFd news;
  UniqueFd approvals;     // Apart, since an answer may take long.
  bool progress = false;  // Which members its observer has.
  bool output = false;
  bool events = false;
  bool approves = false;
};

// The host's end.
class Audience {
 public:
  // Fills in `hold`.
  static absl::StatusOr<std::unique_ptr<Audience>> Create(RunObserver observer, Hold& hold);
  explicit Audience(RunObserver observer) : observer_(std::move(observer)) {}
  // Lets go of the session, and waits for the callbacks that are under way.
  ~Audience();

  absl::Status OnProgress(const Progress& progress);
  absl::Status OnOutput(Channel channel, const std::string& bytes);
  absl::Status OnEvent(const Event& event);
  absl::StatusOr<bool> Approve(const std::string& host, uint16_t port);

 private:
  RunObserver observer_;
  std::array<std::optional<KeeperLink>, 2> links_;
  std::vector<std::jthread> threads_;
};

// The keeper's end. Safe on any thread.
class SessionHolder {
 public:
  // The observer for a session whose first host gave `hold`. It calls whichever one `current`
  // gives.
  static RunObserver Observer(const Hold& hold,
                              const std::function<std::shared_ptr<SessionHolder>()>& current);
  SessionHolder(Hold hold, bool owns)
      : news_(std::move(hold.news)),
        approvals_(std::move(hold.approvals)),
        wants_(std::move(hold)),
        owns_(owns) {}

  // Whether the session ends with it. Otherwise it had attached, and the session waits for another.
  bool owns() const { return owns_; }
  // It reports POLLRDHUP once the host has gone.
  int fd() const { return news_.fd(); }
  uint64_t pid() const;
  // Fails each call of its observer, even one that is under way.
  void HangUp() const;
  // Stopped once it no longer has the session.
  const StopSource& gone() const { return gone_; }

 private:
  template <auto kMethod>
  void Tell(const auto&... arguments);
  bool Ask(std::string_view host, uint16_t port);

  std::mutex news_mutex_;
  KeeperLink news_;
  std::mutex approvals_mutex_;
  KeeperLink approvals_;
  Hold wants_;
  bool owns_;
  StopSource gone_;
};

}  // namespace agentbox
