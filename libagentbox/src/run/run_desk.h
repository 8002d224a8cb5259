#pragma once

#include <list>

#include "run/gallery.h"
#include "session/recorded_session.h"

namespace agentbox {

// What a viewer must know of the run that it has joined.
struct Joined {
  std::string id;
  bool interactive = false;
  UniqueFd keys;  // To the agent's terminal.
};

// Where other processes reach a live run: to follow it, type to it, grant it hosts or open a shell
// beside it. With retries it serves each run in turn. Safe on any thread.
class RunDesk {
 public:
  // One connection, and what can be called on it.
  class Visit {
   public:
    Visit(RunDesk& desk, KeeperLink link) : desk_(desk), link_(std::move(link)) {}

    // The result is sent on `ending`, which just closes if another takes over.
    absl::StatusOr<Joined> Join(Hold hold, std::optional<TerminalSize> size, UniqueFd ending);
    absl::Status Cancel();
    absl::Status Resize(TerminalSize size);
    absl::Status Notify(const std::string& json);
    absl::Status Allow(const Strings& hosts);
    // Each TerminalSize that comes on `control` resizes it, and the end of that ends it.
    absl::StatusOr<Outcome> Shell(const Strings& argv, std::optional<TerminalSize> size, Hold hold,
                                  UniqueFd input, UniqueFd control);

   private:
    friend class RunDesk;
    void Serve();

    RunDesk& desk_;
    KeeperLink link_;
    std::shared_ptr<Viewer> viewer_;
    std::atomic<bool> done_ = false;
    std::jthread thread_;
  };

  // With `holds_terminal`, the agent's input comes from whoever has joined.
  static absl::StatusOr<std::shared_ptr<RunDesk>> Create(bool holds_terminal);
  ~RunDesk();

  int agent_input() const { return keys_[0].get(); }
  Gallery& gallery() { return gallery_; }
  // Listens in that run's directory from now on. The session must outlive End.
  absl::Status Open(RecordedSession& session, bool has_agent, bool interactive);
  // Serves a connection that was made in another way, for one who is the viewer already.
  void Serve(KeeperLink link, std::shared_ptr<Viewer> viewer);
  Joined Describe();
  // Tells the viewer, and waits for the calls that are under way.
  void End(const absl::StatusOr<RunResult>& result);

  RecordedSession& session();
  // Holds for later runs too.
  void Cancel();

 private:
  explicit RunDesk(std::array<UniqueFd, 2> keys)
      : keys_(std::move(keys)), gallery_(keys_[1].get()) {}

  void Listen(const UniqueFd& listener, const StopToken& until);
  void StopListening();

  std::array<UniqueFd, 2> keys_;
  Gallery gallery_;
  std::mutex mutex_;
  RecordedSession* session_ = nullptr;
  bool has_agent_ = false;
  bool interactive_ = false;
  bool cancelled_ = false;
  bool ended_ = false;
  std::list<Visit> visits_;
  StopSource listening_;
  std::jthread listener_;
};

using DeskCalls = Remote<&RunDesk::Visit::Join, &RunDesk::Visit::Cancel, &RunDesk::Visit::Resize,
                         &RunDesk::Visit::Notify, &RunDesk::Visit::Allow, &RunDesk::Visit::Shell>;

// The box for a person's command. Without any words, that is a shell.
absl::StatusOr<BoxRequest> PersonsRequest(const RecordedSession& session, Command command);

}  // namespace agentbox
