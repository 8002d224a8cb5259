#pragma once

#include "agentbox/runtime.h"
#include "slots/authorizer.h"

namespace agentbox {

// The rest of the library's way in.
class RuntimeAccess {
 public:
  static Backends& BackendsOf(const Runtime& runtime) {
    return *runtime.slots().authorizer_->backends();
  }
  static const Runs::Context& ContextOf(const Runtime& runtime) {
    return BackendsOf(runtime).context();
  }
  static std::shared_ptr<Backends> SharedBackends(const Runtime& runtime) {
    return runtime.slots().authorizer_->backends();
  }
  static Slots SlotsOf(const std::shared_ptr<Backends>& backends, Party party) {
    return Slots(std::make_shared<SlotAuthorizer>(backends, std::move(party)));
  }
  static Slots SlotsFor(const Runtime& runtime, Party party) {
    return SlotsOf(SharedBackends(runtime), std::move(party));
  }
  static RunServices::Context ContextOf(const Runs& runs) { return runs.context_; }
  static Runs RunsOf(const std::shared_ptr<const Runs::Context>& context) { return Runs(context); }
};

}  // namespace agentbox
