#pragma once

#include <future>

#include "agentbox/runs.h"
#include "base/common.h"

namespace agentbox {

// What a Run stands for: work in this process, or a seat at work in another.
class Run::Impl {
 public:
  Impl() = default;
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  virtual ~Impl() = default;

  virtual void Cancel() = 0;
  virtual void Resize(TerminalSize size) = 0;
  virtual absl::Status Notify(const std::string& json) = 0;
  virtual absl::Status Detach() = 0;

  // These three are set before the Run is made.
  std::string id;
  std::optional<Actor> agent;
  bool interactive = false;

  std::promise<absl::StatusOr<RunResult>> ending;
  const std::shared_future<absl::StatusOr<RunResult>> result = ending.get_future();
};

class RunAccess {
 public:
  static Run Of(std::unique_ptr<Run::Impl> impl) { return Run(std::move(impl)); }
};

}  // namespace agentbox
