// Stepping into a live run, taking a run's work, and serving an editor.

#include "agentbox/acp.h"
#include "options.h"

namespace agentbox::python {

void BindLanding(py::module_& module) {
  module.def("rejoin", [](const Runtime& runtime, const std::string& run, const py::dict& options) {
    const auto [seat, observer] = std::pair(SeatOf(options), RunObserverOf(options));
    return Own(Unlocked(std::bind_front(&Runs::Rejoin, &runtime.runs(), run, seat, observer)));
  });
  module.def("shell", [](const Runtime& runtime, const std::string& run,
                         const std::vector<std::string>& argv, const py::dict& options) {
    const auto [seat, observer] = std::pair(SeatOf(options), RunObserverOf(options));
    return Own(Unlocked(std::bind_front(&Runs::Shell, &runtime.runs(), run, argv, seat, observer)));
  });
  module.def("allow_for_run", [](const Runtime& runtime, const std::string& run,
                                 const std::vector<std::string>& hosts) {
    Unlocked([&] { return runtime.runs().Allow(run, hosts); });
  });
  module.def("answer", [](const Runtime& runtime, const std::string& run) {
    return ToStr(Unlocked([&] { return runtime.runs().Answer(run); }));
  });
  module.def("land", [](const Runtime& runtime, const std::string& run, const py::dict& given) {
    const LandOptions options = LandOptionsOf(given);
    return Unlocked([&] { return runtime.runs().Land(run, options); }).ToJson();
  });
  module.def(
      "pull_request", [](const Runtime& runtime, const std::string& run, const py::dict& given) {
        const PullRequestOptions options{LandOptionsOf(given),        FromStr(given["remote"]),
                                         FromStr(given["base"]),      FromStr(given["title"]),
                                         given["draft"].cast<bool>(), given["events"].cast<bool>()};
        return Unlocked([&] { return runtime.runs().OpenPullRequest(run, options); }).ToJson();
      });
  module.def("serve_acp",
             [](const std::string& state, const py::dict& given, int input, int output) {
               const AcpOptions options{.runtime = {.state = state},
                                        .run = RunOptionsOf(given),
                                        .input_fd = input,
                                        .output_fd = output};
               Unlocked([&] { return ServeAcp(options); });
             });
}

}  // namespace agentbox::python
