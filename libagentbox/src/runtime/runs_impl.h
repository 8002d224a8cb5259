#pragma once

#include "run/runner.h"

namespace agentbox {

struct Runs::Impl {
  const ProjectStore& store() const { return runner.store(); }

  Runner runner;
};

}  // namespace agentbox
