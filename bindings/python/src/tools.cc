// Toolboxes and the inbox.

#include "agentbox/runtime.h"
#include "bridge.h"

namespace agentbox::python {

void BindTools(py::module_& module) {
  py::class_<Toolbox, std::shared_ptr<Toolbox>>(module, "Toolbox")
      .def(py::init([](const Runtime& runtime, const std::string& name, bool keep_secrets) {
        using enum ToolboxOptions::Secrets;
        return Own(Unlocked(
            [&] { return runtime.OpenToolbox({name, keep_secrets ? kKept : kTemporary}); }));
      }))
      .def("list", &Toolbox::List, ReleaseGil())
      .def("call",
           [](const Toolbox& self, const std::string& name, py::handle arguments) {
             const std::string json = ToJson(arguments);
             return Unlocked([&] { return self.Call(name, json); });
           })
      .def("serve", [](const Toolbox& self, int input,
                       int output) { Unlocked([&] { return self.Serve(input, output); }); })
      .def("close", &Toolbox::Close, ReleaseGil());

  py::class_<Inbox>(module, "Inbox")
      .def(py::init([](const Runtime& runtime) { return runtime.inbox(); }))
      .def("list",
           [](const Inbox& self) {
             std::vector<std::string> cards;
             for (const Card& card : Unlocked([&] { return self.List(); }))
               cards.push_back(card.ToJson());
             return cards;
           })
      .def("get", [](const Inbox& self,
                     uint64_t id) { return Unlocked([&] { return self.Get(id); }).ToJson(); })
      .def("content", [](const Inbox& self,
                         uint64_t id) { return ToStr(Unlocked([&] { return self.Content(id); })); })
      .def("answer",
           [](const Inbox& self, uint64_t id, const std::string& value, const std::string& comment,
              const std::map<std::string, std::string>& values, bool at_once) {
             Unlocked([&] { return self.Answer(id, {value, comment, values, at_once}); });
           })
      .def("undo", [](const Inbox& self, uint64_t id) { Unlocked([&] { return self.Undo(id); }); })
      .def("dismiss",
           [](const Inbox& self, uint64_t id) { Unlocked([&] { return self.Dismiss(id); }); });
}

}  // namespace agentbox::python
