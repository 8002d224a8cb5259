#pragma once

#include "project/run_store.h"
#include "project/trust.h"

namespace agentbox {

// An open project with all that is stored for it. Only the modules that make runs get the whole;
// the others are handed the parts that they use.
struct ProjectStore {
  ProjectHandle project;
  State state;
  Journal journal;
  RunStore runs;
};

}  // namespace agentbox
