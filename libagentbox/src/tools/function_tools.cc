// The library of Python functions that have passed their own tests.

#include "base/shape.h"
#include "base/timestamp.h"
#include "tools/kernel.h"
#include "tools/learning.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

using enum ToolKind;
using Result = absl::StatusOr<Json>;

constexpr size_t kMaxTests = 100;
constexpr size_t kMaxTextBytes = 500;

std::string Prefix(const Project& project, std::string_view name) {
  return Cat("skill:", KeyPartFor(project), ':', name, ":v");
}

// 0 if there is none.
uint64_t LatestVersion(const Strings& keys, const std::string& prefix) {
  uint64_t latest = 0;
  for (std::string_view key : keys) {
    if (Consume(key, prefix)) latest = std::max(latest, ParseUint(key).value_or(0));
  }
  return latest;
}

Json Rejection(std::string_view reason, std::string_view detail) {
  return Json::Object({{"ok", false}, {"reason", reason}, {"detail", detail}});
}

std::string Complaint(const Json& ran) {
  const Json& exception = ran["exception"];
  return exception.is_null() ? "" : Cat(exception["type"].str(), ": ", exception["message"].str());
}

// A rejection, or null.
Result Examine(const ToolCall& call) {
  ABX_LET(const std::shared_ptr<Kernel> kernel, Kernel::Start(call.tools, /*in_workspace=*/false));
  const auto run = [&](const std::string& code) {
    return kernel->Exec(code, absl::Seconds(30), call.stop);
  };
  const Json question =
      Json::Object({{"op", "check"}, {"code", call["body_python"]}, {"name", call["name"]}});
  ABX_LET(const Json checked, kernel->Request(question, absl::Seconds(10), call.stop));
  if (checked["problem"].is_string())
    return Rejection("static-check-failed", checked["problem"].str());
  Strings cells = call["assertions"].strings();
  cells.insert(cells.begin(), call.Text("body_python"));
  for (const std::string& cell : cells) {
    ABX_LET(const Json ran, run(cell));
    if (!Complaint(ran).empty() || ran["result"].str() == "False")
      return Rejection("assertion-failed",
                       Cat(cell.substr(0, cell.find('\n')), ": ", Complaint(ran)));
  }
  for (const Json& example : call["examples"].items()) {
    const std::string invocation = Cat(call.Text("name"), '(', example["input_repr"].str(), ')');
    ABX_LET(const Json ran,
            run(Cat("(", invocation, ",) == (", example["expected_output_repr"].str(), ",)")));
    if (ran["result"].str() != "True")
      return Rejection("example-mismatch",
                       Cat(invocation, " does not give that. ", Complaint(ran)));
  }
  return Json();
}

Result Verify(const ToolCall& call) {
  const std::string name = call.Text("name");
  const size_t tests = call["assertions"].items().size() + call["examples"].items().size();
  if (!IsVariableName(name) || name.size() > 64 || tests == 0 || tests > kMaxTests ||
      call.Text("embed_text").size() > kMaxTextBytes) {
    return Rejection("invalid-candidate",
                     "it needs the function's name, 1 to 100 assertions or examples, and at most "
                     "500 bytes of embed_text");
  }
  for (const Json& example : call["examples"].items())
    ABX_TRY(CheckShape("input_repr:s expected_output_repr:s", example));
  Json record = Json::Object({{"ontology_type", "ex:VerifiedSkill"}});
  for (const char* member : {"name", "body_python", "embed_text", "assertions", "examples"})
    record.Set(member, call[member]);
  // What is stored must be what was tested.
  if (!Survives(call.tools.redactor(), record.Canonical()))
    return Rejection("invalid-candidate", "it holds what redaction would hide");
  const std::lock_guard lock(call.tools.one_box);
  ABX_LET(const Json rejection, Examine(call));
  if (!rejection.is_null()) return rejection;
  ABX_LET(const Strings keys, call.tools.owners_slots().memory().List(kFunctionSpace));
  const std::string prefix = Prefix(call.tools.project(), name);
  const uint64_t version = LatestVersion(keys, prefix) + 1;
  record.Set("version", version).Set("verified_at", FormatTimestamp(absl::Now()));
  ABX_LET(const std::string urn, Remember(call.tools.slots(), kFunctionSpace, Cat(prefix, version),
                                          call.Text("embed_text"), record));
  return Json::Object({{"ok", true}, {"skill_urn", urn}, {"version", version}});
}

Result Get(const ToolCall& call) {
  const Memory memory = call.tools.owners_slots().memory();
  ABX_LET(const Strings keys, memory.List(kFunctionSpace));
  const std::string prefix = Prefix(call.tools.project(), call.Text("name"));
  ABX_LET(const std::optional<MemoryRecord> found,
          memory.Get(Cat(prefix, LatestVersion(keys, prefix)), kFunctionSpace));
  if (!found || RecordIn(*found).is_null()) return NotFound("there is no such verified function");
  return RecordIn(*found);
}

Result Find(const ToolCall& call) {
  ABX_LET(const Json::Array functions,
          FindFunctions(call.tools.owners_slots(), call.tools.project(), call.Text("query"), 10));
  return Json::Object({{"skills", functions}});
}

// clang-format off
constexpr auto kFunctionTools = std::to_array<Tool>({
  {"skills.verify", kWorks, "Test a Python function of at most 80 lines in a fresh kernel, and keep it for later runs if it passes. "
   "embed_text says what it is for. An example is {input_repr, expected_output_repr}.",
   "name:s body_python:s embed_text:s assertions?:l examples?:a", "ok:b skill_urn?:s version?:n reason?:s detail?:s", Verify},
  {"skills.find", kReads, "Find verified functions by words.", "query:s", "skills:a", Find},
  {"skills.get", kReads, "Get the latest version of one.", "name:s", "name:s body_python:s version:n urn:s", Get},
});
// clang-format on

}  // namespace

absl::StatusOr<Json::Array> FindFunctions(const Slots& slots, const Project& project,
                                          std::string_view query, size_t most) {
  ABX_LET(const Strings keys, slots.memory().List(kFunctionSpace));
  ABX_LET(const std::vector<MemoryRecord> found,
          slots.memory().Search({.text = Cat(query), .space = Cat(kFunctionSpace), .limit = 200}));
  Json::Array functions;
  for (const MemoryRecord& memory : found) {
    const Json record = RecordIn(memory);
    const std::string prefix = Prefix(project, record["name"].str());
    if (functions.size() < most && memory.key == Cat(prefix, LatestVersion(keys, prefix)))
      functions.push_back(record);
  }
  return functions;
}

std::span<const Tool> FunctionTools() { return kFunctionTools; }

}  // namespace agentbox
