#pragma once

#include "run/screen.h"
#include "wire/holder.h"

namespace agentbox {

// Someone who follows a run from another process.
class Viewer {
 public:
  Viewer(Hold hold, UniqueFd ending)
      : holder_(std::make_shared<SessionHolder>(std::move(hold), /*owns=*/false)),
        ending_(std::move(ending)) {}

  const std::shared_ptr<SessionHolder>& holder() const { return holder_; }
  // Each ends its wait: with the result, or with none and even if it has stopped listening.
  void TellEnd(const absl::StatusOr<RunResult>& result);
  void Dismiss() const;

 private:
  std::shared_ptr<SessionHolder> holder_;
  KeeperLink ending_;
};

// Passes what a run shows on to its viewer, and keeps the end of it for the next. Safe on any
// thread.
class Gallery {
 public:
  // `keys` leads to the agent's terminal, or is -1. While no one watches, the agent's questions to
  // that are answered there.
  explicit Gallery(int keys) : keys_(keys) {}

  // The run's, which also calls `owner`. `first` says what a run that has no owner wants.
  RunObserver Observer(RunObserver owner, const Hold& first);
  // The file to touch while the agent draws; see RunDirectory::drawn.
  void NoteDrawingIn(const fs::path& file);

  // Dismisses the one before.
  void Admit(const std::shared_ptr<Viewer>& viewer);
  // Returns whether it was still the viewer.
  bool Remove(const std::shared_ptr<Viewer>& viewer);
  void End(const absl::StatusOr<RunResult>& result);

 private:
  struct Shown {
    std::optional<Progress::Kind> kind;  // Nothing for output.
    Channel channel = Channel::kStderr;
    std::string text;
  };

  std::shared_ptr<Viewer> Current();
  void OnProgress(const Progress& progress);
  void OnOutput(Channel channel, std::string_view bytes);
  void Remember(Shown shown);

  int keys_;
  RunObserver to_viewer_;
  std::mutex viewer_mutex_;
  std::shared_ptr<Viewer> viewer_;

  std::mutex mutex_;  // Held while a viewer is told anything.
  std::deque<Shown> shown_;
  size_t shown_bytes_ = 0;
  std::optional<Progress> on_terminal_;  // The news that the agent has it.
  Screen screen_;
  fs::path drawn_;
  absl::Time touched_;
  std::optional<absl::StatusOr<RunResult>> result_;
};

}  // namespace agentbox
