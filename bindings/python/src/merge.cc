// The merge check on a range of commits, the receipts that travel with them, and audits.

#include "agentbox/merge.h"

#include "agentbox/audit.h"
#include "agentbox/runtime.h"
#include "options.h"

namespace agentbox::python {
namespace {

std::pair<std::string, std::string> FormsOf(const Audit& audit) {
  return {audit.ToJson(), audit.ToCsv()};
}

absl::Time SinceOf(const std::string& text) {
  return text.empty() ? absl::InfinitePast() : Unwrap(ParsePastTime(text));
}

}  // namespace

void BindMerge(py::module_& module) {
  using Texts = std::vector<std::string>;
  py::class_<RangeReport>(module, "RangeReport")
      .def("to_json", &RangeReport::ToJson)
      .def("to_markdown", &RangeReport::ToMarkdown)
      .def("with_rerun", [](RangeReport report, const Runtime& runtime, const std::string& run) {
        report.AddRerun(Unlocked([&] { return runtime.runs().Get(run); }));
        return report;
      });
  module.def("verify_range",
             [](const std::string& project, const std::string& range, const Texts& signers,
                const std::string& policy, const std::string& approved, const std::string& at) {
               RangeOptions options{project, range, signers, policy, approved};
               if (!at.empty()) options.at = SinceOf(at);
               return Unlocked([&] { return VerifyRange(options); });
             });
  module.def("check_head",
             [](const Runtime& runtime, const RangeReport& report, const py::dict& given) {
               const RunOptions options = RunOptionsOf(given);
               const RunObserver observer = RunObserverOf(given);
               return Own(Unlocked([&] {
                 return runtime.runs().CheckHead(report, options.checks, options.grants, observer);
               }));
             });
  module.def("push_receipts",
             [](const std::string& project, const std::string& remote, const Texts& revisions) {
               return Unlocked([&] { return PushReceipts({project, remote}, revisions); });
             });
  module.def("fetch_receipts", [](const std::string& project, const std::string& remote) {
    return Unlocked([&] { return FetchReceipts({project, remote}); });
  });
  module.def("follow_receipts", [](const std::string& project, const std::string& remote) {
    Unlocked([&] { return FollowReceipts({project, remote}); });
  });
  module.def("audit", [](const Runtime& runtime, const std::string& since) {
    const absl::Time start = SinceOf(since);
    return FormsOf(Unlocked([&] { return runtime.runs().GetAudit(start); }));
  });
  module.def("audit_receipts",
             [](const std::string& folder, const std::string& since, const Texts& signers) {
               const absl::Time start = SinceOf(since);
               return FormsOf(Unlocked([&] { return Audit::OfReceipts(folder, start, signers); }));
             });
}

}  // namespace agentbox::python
