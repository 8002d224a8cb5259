#pragma once

#include "agentbox/image.h"
#include "project/trust.h"

namespace agentbox {

struct Images::Impl {
  ProjectHandle project;
  State state;
};

}  // namespace agentbox
