// Replays, comparisons, the merge gate and logins.

#include "agentbox/compare.h"
#include "agentbox/gate.h"
#include "agentbox/runtime.h"
#include "options.h"
#include "records.h"

namespace agentbox::python {
namespace {

using Strings = std::vector<std::string>;

std::vector<RunResult> ResultsOf(const Runtime& runtime, const Strings& runs) {
  std::vector<RunResult> results;
  for (const std::string& run : runs) results.push_back(Unwrap(runtime.runs().Get(run)));
  return results;
}

void BindBatches(py::module_& module) {
  py::class_<Batch, std::shared_ptr<Batch>>(module, "Batch")
      .def("job", &Batch::job)
      .def("leave", &Batch::Leave)
      .def("cancel", &Batch::Cancel, py::call_guard<py::gil_scoped_release>())
      .def("wait",
           [](const Batch& self) { return JsonOfEach(Unlocked([&] { return self.Wait(); })); });
  module.def("replay", [](const Runtime& runtime, const std::string& run, const Strings& agents,
                          size_t repeat, size_t jobs, const py::dict& options) {
    const ReplayOptions replay{run, agents, repeat, jobs, RunOptionsOf(options)};
    const RunObserver observer = RunObserverOf(options);
    return Own(Unlocked([&] { return runtime.runs().Replay(replay, observer); }));
  });
  module.def(
      "best_of", [](const Runtime& runtime, size_t count, size_t jobs, const py::dict& options) {
        const RunOptions each = RunOptionsOf(options);
        const RunObserver observer = RunObserverOf(options);
        return Own(Unlocked([&] { return runtime.runs().BestOf(each, count, jobs, observer); }));
      });
  module.def("with_replays", [](const Runtime& runtime, const std::string& run) {
    return JsonOfEach(Unlocked([&] { return runtime.runs().WithReplays(run); }));
  });
  module.def("compare", [](const Runtime& runtime, const Strings& runs, int format) {
    return ToStr(CompareRuns(ResultsOf(runtime, runs), static_cast<TableFormat>(format)));
  });
  module.def("best", [](const Runtime& runtime, const Strings& runs) {
    return BestRun(ResultsOf(runtime, runs));
  });
}

void BindGate(py::module_& module) {
  module.def("parse_signer", [](const std::string& text) { return Unwrap(ParseSigner(text)); });
  module.def("parse_signers", [](const std::string& text) { return Unwrap(ParseSigners(text)); });
  module.def(
      "unmet", [](const py::tuple& receipt, const std::string& project, const std::string& base,
                  const std::string& head, bool passed, const Strings& checks, bool allow_changed) {
        const Verification verified = VerificationOf(receipt);
        return Unlocked([&] {
          return UnmetRequirements(verified, {project, base, head, passed, checks, allow_changed});
        });
      });
  module.def(
      "rerun", [](const Runtime& runtime, const py::tuple& receipt, const py::dict& options) {
        const Verification verified = VerificationOf(receipt);
        const RerunOptions rerun = RerunOptionsOf(options);
        const RunObserver observer = RunObserverOf(options);
        return Own(Unlocked([&] { return runtime.runs().Rerun(verified, rerun, observer); }));
      });
}

}  // namespace

void BindHarness(py::module_& module) {
  BindBatches(module);
  BindGate(module);
  BindFleet(module);
  BindLanding(module);
  BindMerge(module);
  BindSteps(module);
  module.def("commit", [](const Runtime& runtime, const std::string& run, const std::string& branch,
                          bool allow_secrets) {
    return Unlocked([&] { return runtime.runs().Commit(run, branch, allow_secrets); });
  });
  module.def("choose", [](const Runtime& runtime, const std::string& run) {
    return Unlocked([&] { return runtime.runs().Choose(run); }).ToJson();
  });
  module.def("checkout", [](const Runtime& runtime, const std::string& run,
                            const std::string& directory, const std::string& savepoint) {
    return ToStrs(Unlocked([&] { return runtime.runs().Checkout(run, directory, savepoint); }));
  });
  module.def("promote", [](const Runtime& runtime, const std::string& run, const std::string& name,
                           const std::string& directory) {
    return ToStr(Unlocked([&] { return runtime.runs().Promote(run, name, directory); }).native());
  });
  module.def("login", [](const Runtime& runtime, const py::dict& options) {
    const LoginOptions login = LoginOptionsOf(options);
    Unlocked([&] { return runtime.runs().Login(login); });
  });
  module.def("logout", [](const Runtime& runtime, const std::string& agent) {
    return Unwrap(runtime.runs().Logout(agent));
  });
}

}  // namespace agentbox::python
