#pragma once

// Sitting at a run: showing it, lending it the terminal, and leaving it.

#include "working.h"

namespace abx {

// Narrates a run. While its agent or shell has a terminal, that is this one.
class Stage {
 public:
  // With `passes_output`, what a command prints without a terminal goes to our own two streams.
  explicit Stage(const Arguments& arguments, bool passes_output = false)
      : usual_(Narrator(arguments, /*output=*/true)), passes_output_(passes_output) {}

  // It must not outlive this.
  agentbox::RunObserver Observer();
  // Gives the terminal back, once the run has returned.
  void Clear();

 private:
  void OnProgress(const agentbox::Progress& progress);

  agentbox::RunObserver usual_;
  bool passes_output_;
  bool working_ = false;
  bool drawn_ = false;
  std::optional<TerminalMode> raw_;
  std::vector<agentbox::Progress> held_;  // Warnings that would have spoilt the agent's screen.
};

// Waits for a run and prints its summary, or how to come back to it. A closed terminal and
// Ctrl-\ on the keyboard leave it where they can, and unless it is `ours` so does SIGTERM.
Exit Follow(const Arguments& arguments, const agentbox::Runtime& runtime, const agentbox::Run& run,
            Stage& stage, Signals& signals, bool ours);

Exit Report(const Arguments& arguments, const agentbox::RunResult& result, int cancelled_by);

}  // namespace abx
