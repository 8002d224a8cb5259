// The kernel's tools, the repository's, and the search among candidates.

#include "base/crypto.h"
#include "base/encoding.h"
#include "tools/kernel.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

using enum ToolKind;
using Result = absl::StatusOr<Json>;

constexpr absl::Duration kLongest = absl::Seconds(600);
constexpr size_t kMaxCandidates = 16;
constexpr size_t kMaxAssertions = 100;
constexpr size_t kMaxSummaryBytes = size_t{16} << 10;

absl::StatusOr<absl::Duration> TimeLimit(const ToolCall& call, int usual) {
  const absl::Duration patience = call.Seconds("timeout_s", absl::Seconds(usual));
  if (patience > kLongest) return TooLarge("timeout_s is over the limit of 600");
  return patience;
}

Result AskKernel(const ToolCall& call, std::string_view op, absl::Duration patience) {
  ABX_LET(const std::shared_ptr<Kernel> kernel, call.tools.kernel(/*start=*/true));
  return kernel->Request(Json(call.given).Set("op", op), patience, call.stop);
}

// Gives a result its name, which the record then holds too.
Result Traced(const ToolCall& call, Result result) {
  ABX_TRY(result.status());
  const std::string digest = Sha256Hex(call.given.Canonical());
  const std::string urn = call.tools.Name("activity", digest);
  ABX_TRY(call.tools.events().Queue(ToolTraced{{urn}}));
  return result->Set("trace_urn", urn);
}

Result Exec(const ToolCall& call) {
  if (Trim(call["code"].str()).empty()) return Invalid("the code is empty");
  ABX_LET(const absl::Duration patience, TimeLimit(call, 30));
  return Traced(call, AskKernel(call, "exec", patience));
}

Result ListVariables(const ToolCall& call) { return AskKernel(call, "list", absl::Seconds(10)); }
Result Inspect(const ToolCall& call) { return AskKernel(call, "inspect", absl::Seconds(10)); }

Result Install(const ToolCall& call) {
  if (call.tools.manifest().tools.wheels.empty())
    return Refused("installs are off; tools.wheels names the directory that they come from");
  return AskKernel(call, "install", absl::Seconds(120));
}

Result Reset(const ToolCall& call) {
  call.tools.DropKernel();
  return Json::Object({{"ok", true}});
}

Result Interrupt(const ToolCall& call) {
  ABX_LET(const std::shared_ptr<Kernel> kernel, call.tools.kernel(/*start=*/false));
  return Json::Object({{"ok", kernel && kernel->Interrupt()}});
}

// The caller holds `one_box`.
Result RunRepositoryScript(const ToolCall& call, std::string_view op, absl::Duration patience) {
  ABX_LET(RecordedSession* const session, call.tools.session());
  const Manifest& manifest = call.tools.manifest();
  Strings allowed = manifest.tools.test_commands;
  Extend(allowed, manifest.checks);
  for (const CheckResult& step : session->plan().outline.checks) {
    if (!step.setup) allowed.push_back(step.command);
  }
  BoxRequest boxed = ScriptBox(*session, RepositoryScript());
  for (const std::string& command : op == "test" ? allowed : Strings()) {
    for (std::string& program : ProgramsIn(command))
      boxed.spec.programs.push_back(std::move(program));
  }
  Json request = call.given;
  request.Set("op", op).Set("allowed", allowed).Set("timeout", absl::ToDoubleSeconds(patience));
  std::optional<WorkCopy>& copy = session->copy();
  request.Set("base", copy ? copy->head() : "");
  return RunScript(*session, std::move(boxed), request, patience, call.stop);
}

Result InRepository(const ToolCall& call, std::string_view op, absl::Duration patience) {
  const std::lock_guard lock(call.tools.one_box);
  // Tools that serve no run may live as long as a daemon, so there an edit starts the next work.
  if (!call.tools.serves_a_box() && op == "edit") call.tools.submitted = false;
  if (call.tools.serves_a_box() && call.tools.submitted && (op == "edit" || op == "test"))
    return Unready("the work has been submitted already, so its files must stay as they are");
  return RunRepositoryScript(call, op, patience);
}

Result View(const ToolCall& call) { return InRepository(call, "view", absl::Seconds(30)); }
Result Edit(const ToolCall& call) { return InRepository(call, "edit", absl::Seconds(30)); }
Result SearchCode(const ToolCall& call) { return InRepository(call, "search", absl::Seconds(30)); }

Result RunTests(const ToolCall& call) {
  ABX_LET(const absl::Duration patience, TimeLimit(call, 300));
  return Traced(call, InRepository(call, "test", patience));
}

Result Submit(const ToolCall& call) {
  const std::string summary = Cat(Trim(call["summary"].str()));
  if (summary.empty()) return Invalid("the summary is empty; say what was done");
  if (summary.size() > kMaxSummaryBytes) return TooLarge("the summary is over the limit of 16 KiB");
  const std::lock_guard lock(call.tools.one_box);
  if (call.tools.submitted) return Unready("the work has been submitted already");
  ABX_LET(const Json changes, RunRepositoryScript(call, "changes", absl::Seconds(120)));
  auto submission = FromJson<WorkSubmitted>(changes);
  // It is recorded without redaction.
  if (!IsLowerHex(submission.diff_sha256.text, 64)) return Invalid("the box gave no digest");
  const std::string urn = call.tools.Name("receipt", submission.diff_sha256.text);
  submission.submission_id = {"aci-" + urn.substr(urn.rfind('-') + 1)};
  submission.status = {"closed"};
  submission.receipt_urn = {urn};
  submission.summary = {summary};
  ABX_TRY(call.tools.events().Append(submission));
  call.tools.submitted = true;
  Json reply = ToJson(submission).Without("summary");
  return changes["masked"].is_true() ? reply.Set("masked", true) : reply;
}

Result Try(const ToolCall& call, const std::string& code, absl::Duration patience) {
  ABX_LET(const std::shared_ptr<Kernel> kernel, Kernel::Start(call.tools, /*in_workspace=*/true));
  const absl::Time deadline = absl::Now() + patience;
  const Result ran = kernel->Exec(code, patience, call.stop);
  if (absl::IsFailedPrecondition(ran.status())) return ran;
  const Json error = ran.ok() ? (*ran)["exception"]["type"] : Json(Cat(ran.status().message()));
  size_t passed = 0;
  for (const std::string& assertion : call["assertions"].strings()) {
    if (!kernel->alive() || absl::Now() >= deadline) break;
    const Result checked = kernel->Exec(assertion, deadline - absl::Now(), call.stop);
    if (checked.ok() && (*checked)["exception"].is_null() && (*checked)["result"].str() != "False")
      ++passed;
  }
  const bool printed =
      call["expected_output"].is_null() ||
      (ran.ok() && Trim((*ran)["stdout"].str()) == Trim(call["expected_output"].str()));
  return Json::Object({{"passed", passed},
                       {"error", error},
                       {"output_matches", printed},
                       {"lines", Fields(code, '\n').size()}});
}

Result Rank(const ToolCall& call) {
  const Strings candidates = call["candidates"].strings();
  if (candidates.empty() || candidates.size() > kMaxCandidates)
    return Invalid("give 1 to 16 candidates");
  if (call["assertions"].items().size() > kMaxAssertions)
    return TooLarge("the assertions are over the limit of 100");
  ABX_LET(const absl::Duration patience, TimeLimit(call, 60));
  const std::lock_guard lock(call.tools.one_box);
  Json::Array ranking;
  for (const std::string& code : candidates) {
    if (call.stop.stopped()) return absl::CancelledError("the call was cancelled");
    ABX_LET(Json tried, Try(call, code, patience));
    ranking.push_back(tried.Set("index", ranking.size()));
  }
  std::ranges::sort(ranking, {}, [](const Json& each) {
    return std::tuple(~each["passed"].count().value_or(0), !each["error"].is_null(),
                      !each["output_matches"].is_true(), each["lines"].count(),
                      each["index"].count());
  });
  return Json::Object({{"best", ranking[0]["index"]}, {"ranking", ranking}});
}

// clang-format off
constexpr auto kKernel = std::to_array<Tool>({
  {"kernel.exec", kWorks, "Run Python in a kernel that keeps its variables. result is the last expression's repr.",
   "code:s timeout_s?:r", "stdout:s stderr:s result?:s exception?:o truncated:b duration_ms:n cell_id:n trace_urn:s masked?:b", Exec},
  {"kernel.list_vars", kWorks, "List the kernel's variables.", "", "vars:a masked?:b", ListVariables},
  {"kernel.inspect", kWorks, "Describe one of them.", "name:s", "name:s type:s repr:s doc:s masked?:b", Inspect},
  {"kernel.reset", kWrites, "Start the kernel afresh.", "", "ok:b", Reset},
  {"kernel.interrupt", kWrites, "Interrupt the running cell, and keep the variables. ok is false if none runs.", "", "ok:b", Interrupt},
  {"kernel.install_pkg", kWorks, "Install one of the wheels that are on offer, without its dependencies.",
   "name:s", "ok:b version?:s error?:s", Install},
});

constexpr auto kRepository = std::to_array<Tool>({
  {"aci.view_file", kWorks, "View up to 150 lines of a file.", "path:s start_line?:n max_lines?:n", "content:s total_lines:n truncated:b masked?:b", View},
  {"aci.edit_file", kWorks, "Replace lines, counted from 1 and inclusive, and get the diff. An end_line before start_line inserts.",
   "path:s start_line:n end_line:n replacement:s", "diff:s exit_kind:s masked?:b", Edit},
  {"aci.search_repo", kWorks, "Find lines by a regular expression.", "query:s path_glob?:s max_results?:n", "hits:a total_found:n truncated:b masked?:b", SearchCode},
  {"aci.run_tests", kWorks, "Run one of the project's test commands, without a shell.",
   "command:s timeout_s?:r", "stdout:s stderr:s exit_code:r duration_ms:n trace_urn:s masked?:b", RunTests},
  {"aci.submit", kWorks, "Declare the work done, once, and say what you did. After that you can neither edit nor run tests.",
   "summary:s", "submission_id:s status:s receipt_urn:s files:l file_count:n diff_sha256:s masked?:b", Submit},
});

constexpr auto kSearch = std::to_array<Tool>({
  {"search.candidates", kWorks, "Run each of several Python programs in a fresh kernel, and rank them by the assertions that pass after it.",
   "candidates:l assertions:l expected_output?:s timeout_s?:r", "best:n ranking:a", Rank},
});
// clang-format on

}  // namespace

std::span<const Tool> KernelTools() { return kKernel; }
std::span<const Tool> RepositoryTools() { return kRepository; }
std::span<const Tool> SearchTools() { return kSearch; }

}  // namespace agentbox
