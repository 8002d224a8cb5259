#pragma once

#include "options.h"
#include "records.h"

namespace agentbox::python {

// As the package's CommandResult takes it.
inline py::tuple ResultTuple(const CommandResult& result) {
  return py::make_tuple(OutcomeTuple(result.outcome), ToStr(result.out), ToStr(result.err),
                        result.truncated, result.masked, ToStr(result.redacted_out),
                        ToStr(result.redacted_err));
}

// What Session and LiveSession have in common.
template <typename Kind>
py::class_<Kind, std::shared_ptr<Kind>> BindSession(py::module_& module, const char* name) {
  return py::class_<Kind, std::shared_ptr<Kind>>(module, name)
      .def("id", &Kind::id)
      .def("agent", [](const Kind& self) { return self.agent(); })
      .def("workspace", [](const Kind& self) { return ToStr(self.workspace().native()); })
      .def("tools", [](const Kind& self) { return Own(self.tools()); })
      .def("record",
           [](const Kind& self, const std::string& kind, const py::object& data, bool observed) {
             const std::string json = ToJson(data);
             Unlocked([&] { return self.Record(kind, json, SourceOf(observed)); });
           })
      .def("add_usage",
           [](const Kind& self, const py::dict& counts) {
             const Usage usage = UsageOf(counts);
             Unlocked([&] { return self.AddUsage(usage); });
           })
      .def("cancel", &Kind::Cancel, ReleaseGil())
      .def("finish",
           [](const Kind& self) { return Unlocked([&] { return self.Finish(); }).ToJson(); });
}

}  // namespace agentbox::python
