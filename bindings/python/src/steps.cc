// A run's steps. Values pass as their JSON.

#include "options.h"
#include "records.h"

namespace agentbox::python {

void BindSteps(py::module_& module) {
  py::class_<std::stop_source>(module, "Stop")
      .def(py::init())
      .def("stop", &std::stop_source::request_stop);
  module.def(
      "steps", [](const Runtime& runtime, const std::string& run, std::optional<uint64_t> only) {
        return JsonOfEach(Unlocked([&] { return runtime.runs().Steps(run, {.only = only}); }));
      });
  module.def("search_steps",
             [](const Runtime& runtime, const std::string& text, const std::string& run) {
               return JsonOfEach(Unlocked([&] { return runtime.runs().SearchSteps(text, run); }));
             });
  module.def("blame", [](const Runtime& runtime, const std::string& run, const std::string& file) {
    return JsonOfEach(Unlocked([&] { return runtime.runs().Blame(run, file); }));
  });
  module.def("checkout_step", [](const Runtime& runtime, const std::string& run,
                                 const std::string& directory, uint64_t step) {
    return ToStrs(Unlocked([&] { return runtime.runs().CheckoutStep(run, directory, step); }));
  });
  module.def("export_messages", [](const Runtime& runtime, const std::string& run) {
    return Unlocked([&] { return runtime.runs().ExportMessages(run); });
  });
  module.def("export_trajectory", [](const Runtime& runtime, const std::string& run) {
    return Unlocked([&] { return runtime.runs().ExportTrajectory(run); });
  });
  module.def("bisect", [](const Runtime& runtime, const std::string& run, const py::dict& given,
                          const std::stop_source& stop) {
    const RunOptions changes = RunOptionsOf(given);
    const RunObserver observer = RunObserverOf(given);
    const BisectOptions options{run, changes.checks, changes.grants, stop.get_token()};
    return Unlocked([&] { return runtime.runs().Bisect(options, observer); }).ToJson();
  });
  module.def("playback", [](const Runtime& runtime, const std::string& run,
                            const std::string& receipt, const std::string& signer,
                            const py::dict& given, const std::stop_source& stop) {
    const RunOptions changes = RunOptionsOf(given);
    const RunObserver observer = RunObserverOf(given);
    const PlaybackOptions options{run,          receipt,        signer,          changes.command,
                                  changes.args, changes.grants, stop.get_token()};
    return Unlocked([&] { return runtime.runs().PlayBack(options, observer); }).ToJson();
  });
}

}  // namespace agentbox::python
