#include "run/recall.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/error.h"
#include "base/unicode.h"
#include "journal/checkpoint.h"
#include "run/records.h"
#include "run/run_directory.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kMaxRequestBytes = size_t{16} << 20;
// With the longest task, the prompt still fits in one argument.
constexpr size_t kMaxReportBytes = size_t{24} << 10;
constexpr size_t kTailBytes = size_t{6} << 10;

absl::Status AskFor(const RunResult& run, std::string_view what, std::string_view option) {
  return Unready(what, " of run ", run.id,
                 " was redacted, so the record does not have it; give it with ", option);
}

void Extend(std::vector<std::string>& list, const Json& more) {
  for (std::string& item : more.strings()) list.push_back(std::move(item));
}

absl::Status RecallGrants(const RunResult& run, const Json& request, Grants& grants) {
  Extend(grants.allow, request["allow"]);
  Extend(grants.read_only, request["read_only"]);
  if (const std::optional<double> seconds = request["timeout"].number(); seconds && !grants.timeout)
    grants.timeout = absl::Seconds(*seconds);
  for (const auto& [name, value] : request["env"].members()) {
    grants.env.try_emplace(name, value.is_null() ? GetEnv(name) : value.bytes());
    if (value.is_null() && grants.env[name].empty())
      return AskFor(run, "the variable " + name, "--env");
  }
  for (const std::string& name : request["files"].strings()) {
    if (!grants.secrets.contains(name)) return AskFor(run, "the secret " + name, "the grants");
  }
  return absl::OkStatus();
}

// These mean something only to the agent that they were given to.
absl::Status RecallAgent(const RunResult& run, const Json& request, RunOptions& options) {
  if (options.agent.empty()) options.agent = run.agent;
  if (options.agent != run.agent) return absl::OkStatus();
  if (options.provider.empty()) {
    options.provider = request["provider"].bytes();
    if (options.model.empty()) options.model = run.model;
  }
  if (options.command.empty()) {
    if (request["command"].is_null()) return AskFor(run, "the command", "--command");
    options.command = request["command"].bytes();
  }
  if (!options.args.empty()) return absl::OkStatus();
  if (Has(request["args"].items(), Json())) return AskFor(run, "an argument", "`--`");
  options.args = request["args"].strings();
  return absl::OkStatus();
}

// The end of what each failed check printed. It comes from the journal, so it is redacted.
absl::StatusOr<std::string> FailureReport(const Runs::Context& context, const RunResult& run) {
  std::string report =
      "\n\nThe changes of an earlier attempt are already in the files; go on from them.";
  bool checking = false;
  std::string tail;
  size_t checks = 0;
  std::vector<CheckResult> steps = run.checks;
  std::erase_if(steps, [](const CheckResult& step) { return step.setup; });
  ABX_RETURN_IF_ERROR(context.journal.Read(run.id, 0, [&](const Event& event) {
    if (!event.kind.starts_with("command.") && !(checking && event.kind == "output")) return true;
    const Json data = Json::Parse(event.data).value_or(Json());
    if (event.kind == "command.start") {
      checking = data["role"].str() == "check" && checks < steps.size();
      tail.clear();
    } else if (event.kind == "output") {
      tail += data["text"].str();
      size_t cut = tail.size() - std::min(tail.size(), kTailBytes);
      while (cut < tail.size() && (tail[cut] & 0xc0) == 0x80) ++cut;
      tail.erase(0, cut);
    } else if (checking && !steps[checks++].passed) {
      Append(report, "\n\nThis check failed (", data["outcome"].str(),
             "): ", steps[checks - 1].command, "\nIts output ended:\n", tail);
    }
    return true;
  }));
  std::erase(report, '\0');
  return Cat(TruncateUtf8(report, kMaxReportBytes));
}

absl::StatusOr<ParentRun> ParentFrom(const Runs::Context& context, const RunResult& run,
                                     bool go_on) {
  ABX_ASSIGN_OR_RETURN(const StreamInfo stream, context.journal.Stream(run.id));
  ABX_ASSIGN_OR_RETURN(const Checkpoint checkpoint, Checkpoint::Open(stream.checkpoint));
  ParentRun parent{
      .link = RunLink{run.id, go_on ? "continues" : "replays", ToHex(AsBytes(checkpoint.root))},
      .directory = run.directory};
  const fs::path directory = context.RunDirectory(run.id);
  if (run.snapshot) {
    parent.snapshot = RunDirectory::SnapshotIn(directory);
    ABX_RETURN_IF_ERROR(CheckPatch(parent.snapshot, *run.snapshot));
  }
  if (go_on) {
    ABX_ASSIGN_OR_RETURN(parent.patch, PatchToShare(context, run, /*allow_secrets=*/true));
    parent.tree = run.patch.value_or(PatchSummary()).tree;
  }
  return parent;
}

}  // namespace

absl::StatusOr<std::string> DescribeRequest(const RunOptions& options, const Policy& policy) {
  ABX_ASSIGN_OR_RETURN(const Redactor redactor, Redactor::Create(policy.redaction));
  const auto kept = [&redactor](const std::string& text, const std::string& context = "") {
    return Survives(redactor, context + text) ? Json(text) : Json();
  };
  Json env = Json::Object();
  for (const auto& [name, value] : options.grants.env) env.Set(name, kept(value, name + '='));
  Json::Array args;
  for (const std::string& word : options.args) args.push_back(kept(word));
  if (!Survives(redactor, Join(options.args, " "))) args = {Json()};
  Json::Array files;
  for (const auto& entry : options.grants.secrets) files.emplace_back(entry.first);
  std::vector<std::string> read_only;
  for (const std::string& path : options.grants.read_only)
    read_only.push_back(path.starts_with('~') ? path : ResolveExisting(path).native());
  const absl::Duration timeout = options.grants.timeout.value_or(absl::InfiniteDuration());
  return Json::Object({{"provider", options.provider},
                       {"command", kept(options.command)},
                       {"args", args},
                       {"allow", options.grants.allow},
                       {"read_only", read_only},
                       {"env", env},
                       {"files", files},
                       {"timeout", absl::ToDoubleSeconds(timeout)},
                       {"budget", options.max_tokens},
                       {"include", options.origin.include},
                       {"filters", options.origin.filters},
                       {"egress", DescribeBox(policy.box, nullptr)["egress"]}})
      .Canonical();
}

absl::StatusOr<std::vector<CheckResult>> StepsToRepeat(
    const RunResult& run, const std::optional<std::vector<std::string>>& checks,
    const Manifest& manifest) {
  std::vector<CheckResult> steps;
  for (const CheckResult& step : run.checks) {
    if (checks && !step.setup) break;
    steps.push_back(step);
    if (!step.redacted) continue;
    if (!step.setup) return AskFor(run, "a check", "--verify");
    if (steps.size() > manifest.setup.size()) return AskFor(run, "the set-up", "verify.setup");
    steps.back().command = manifest.setup[steps.size() - 1];
  }
  const std::string& directory = run.checks.empty() ? run.directory : run.checks.back().directory;
  for (const std::string& command : checks.value_or(std::vector<std::string>()))
    steps.push_back({.command = command, .directory = directory});
  return steps;
}

absl::StatusOr<Recalled> Recall(const Runs::Context& context, RunOptions& options) {
  if (options.replay.empty() && options.from.empty()) return Recalled();
  const bool go_on = options.replay.empty();
  if ((!go_on && !options.from.empty()) || options.origin.dirty || !options.origin.base.empty())
    return Invalid("the earlier run decides the base, so nothing else can");
  ABX_ASSIGN_OR_RETURN(const RunResult run,
                       ChooseRunWithWork(context, go_on ? options.from : options.replay));
  if (run.status == RunStatus::kRunning) return Unready("run ", run.id, " is still running");
  ABX_RETURN_IF_ERROR(RefuseRerun(run));
  if (run.base_commit.empty())
    return Unready("run ", run.id, " did not work on a copy of a commit");
  if (options.task.empty() && run.task_redacted) return AskFor(run, "the task", "--task");
  if (options.task.empty()) options.task = run.task;
  options.origin.base = run.base_commit;

  const fs::path file = RunDirectory::RequestIn(context.RunDirectory(run.id));
  if (run.kind == "run" && !Exists(file))
    return NotFound("run ", run.id, " has been pruned; start a new one");
  ABX_ASSIGN_OR_RETURN(const std::string text,
                       run.kind == "run" ? ReadFile(file, kMaxRequestBytes) : R"({"command":""})");
  ABX_ASSIGN_OR_RETURN(const Json request, Json::Parse(text));
  ABX_RETURN_IF_ERROR(RecallAgent(run, request, options));
  ABX_RETURN_IF_ERROR(RecallGrants(run, request, options.grants));
  Extend(options.origin.include, request["include"]);
  Extend(options.origin.filters, request["filters"]);
  if (!options.max_tokens) options.max_tokens = request["budget"].count();

  Recalled recalled{.egress = request["egress"].is_object() ? request["egress"].Canonical() : ""};
  // To replay a run that went on from another is to go on from that one again.
  const RunLink parent = run.parent.value_or(RunLink());
  const bool second = !go_on && parent.relation == "continues";
  ABX_ASSIGN_OR_RETURN(const RunResult source, second ? LoadRun(context, parent.run) : run);
  ABX_ASSIGN_OR_RETURN(recalled.parent, ParentFrom(context, source, go_on || second));
  if (go_on || second) {
    ABX_ASSIGN_OR_RETURN(recalled.report, FailureReport(context, source));
  }
  if (!run.checks.empty() || !options.checks) {
    ABX_ASSIGN_OR_RETURN(recalled.parent.steps,
                         StepsToRepeat(run, options.checks, context.project.manifest));
  }
  return recalled;
}

}  // namespace agentbox
