#pragma once

#include "agentbox/runtime.h"
#include "run/runner.h"
#include "slots/authorizer.h"

namespace agentbox {

struct Runs::Impl {
  const ProjectStore& store() const { return runner.store(); }

  Runner runner;
  RuntimeOptions options;      // As it was opened with.
  std::string why_bound = {};  // Why no other process can hold its live sessions, if none can.
};

// The rest of the library's way in.
class RuntimeAccess {
 public:
  // For a project that is loaded already.
  static absl::StatusOr<Runtime> Open(Project project, const RuntimeOptions& options);
  // As `runtime` would be opened now, with its manifest as that is by then. With the root of
  // another project, it is that one's on the same state.
  static absl::StatusOr<Runtime> Reopen(const Runtime& runtime, const fs::path& root = {});
  static const std::shared_ptr<Backends>& BackendsOf(const Runtime& runtime) {
    return runtime.slots().authorizer_->backends();
  }
  static Slots SlotsOf(const std::shared_ptr<Backends>& backends, Party party) {
    return Slots(std::make_shared<SlotAuthorizer>(backends, std::move(party)));
  }
  static Slots SlotsFor(const Runtime& runtime, Party party) {
    return SlotsOf(BackendsOf(runtime), std::move(party));
  }
  static const Runner& RunnerOf(const Runtime& runtime) { return runtime.runs().impl_->runner; }
};

}  // namespace agentbox
