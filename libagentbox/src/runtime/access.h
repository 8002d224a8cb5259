#pragma once

#include "adapters/gatekeeper.h"
#include "agentbox/runtime.h"

namespace agentbox {

// The rest of the library's way in.
class RuntimeAccess {
 public:
  static Backends& BackendsOf(const Runtime& runtime) { return *runtime.slots().gate_->backends(); }
  static const Runs::Context& ContextOf(const Runtime& runtime) {
    return BackendsOf(runtime).context();
  }
  static std::shared_ptr<Backends> SharedBackends(const Runtime& runtime) {
    return runtime.slots().gate_->backends();
  }
  static Slots SlotsFor(const Runtime& runtime, Party party) {
    return Slots(std::make_shared<Gatekeeper>(runtime.slots().gate_->backends(), std::move(party)));
  }
};

}  // namespace agentbox
