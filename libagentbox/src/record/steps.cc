// The JSON of the public values about steps.

#include "record/step_events.h"

namespace agentbox {

void Fields(auto& field, Like<StepCall> auto& call) {
  const Json input = Json::ParseOrNull(call.input);
  field("id", call.id, Treat::kTextOrNull);
  field("name", call.name);
  field("input", input.is_object() ? input : Json(call.input));
  field("gist", call.gist);
  field("result", call.result);
  field("failed", call.failed);
}

void Fields(auto& field, Like<SideCall> auto& call) {
  field("kind", call.kind);
  field("model", call.model, Treat::kTextOrNull);
  field("said", call.said);
  field("usage", call.usage);
}

std::string Step::ToJson() const {
  using agentbox::ToJson;
  return Json::Object({{"run", run},
                       {"step", number},
                       {"source", source == Source::kObserved ? "observed" : "claimed"},
                       {"cut_by", cut_by},
                       {"thread", thread},
                       {"parallel", parallel},
                       {"started", ToJson(started)},
                       {"model", OrNull(model)},
                       {"prompt", prompt},
                       {"said", said},
                       {"thought", thought},
                       {"calls", ToJson(calls)},
                       {"tree", OrNull(tree)},
                       {"file_count", file_count},
                       {"files", ToJson(files)},
                       {"left_out", left_out},
                       {"program_count", program_count},
                       {"programs", programs},
                       {"hosts", ToJson(hosts)},
                       {"usage", ToJson(usage)},
                       {"side_calls", ToJson(side_calls)},
                       {"flags", ToJson(flags)}})
      .Canonical();
}

std::string BlamedLine::ToJson() const {
  return Json::Object({{"line", line}, {"text", text}, {"step", step}, {"reason", reason}})
      .Canonical();
}

std::string Bisection::ToJson() const {
  return Json::Object({{"run", run},
                       {"id", id},
                       {"step", step},
                       {"passes", passes},
                       {"passed", passed},
                       {"failed", failed}})
      .Canonical();
}

std::string Playback::ToJson() const {
  return Json::Object({{"run", run},
                       {"id", id},
                       {"same", same},
                       {"steps", steps},
                       {"step", step},
                       {"why", OrNull(why)}})
      .Canonical();
}

}  // namespace agentbox
