// The same agent again, against the recorded replies.

#include "base/shell_words.h"
#include "manifest/recipes.h"
#include "project/stored_work.h"
#include "project/verification.h"
#include "run/looking_back.h"
#include "run/recording.h"
#include "run/stored_options.h"

namespace agentbox {
namespace {

struct Original {
  RunResult run;
  StoredSteps stored;
  std::string journal = {};  // The digest that a receipt gives.
};

absl::StatusOr<Original> FromState(const ProjectStore& store, const std::string& name) {
  ABX_LET(RunResult run, ChooseRunWithWork(store, name));
  ABX_TRY(CheckCanFollow(run));
  ABX_LET(const auto verdicts, VerifyRecord(store.runs, store.state, store.journal, run.id, ""));
  if (verdicts[0].verdict == Verdict::kAltered)
    return Damaged("run ", run.id,
                   " has been altered, so it is not played back: ", verdicts[0].reason);
  ABX_LET(StoredSteps stored, StoredSteps::Of(store.runs, run));
  return Original{std::move(run), std::move(stored)};
}

absl::StatusOr<Original> FromReceipt(const PlaybackOptions& options) {
  Verification verdict;
  ABX_LET(StoredSteps stored,
          StoredSteps::InReceipt(options.receipt, {.signer = options.signer}, verdict));
  if (!verdict.ok()) {
    return Damaged("the receipt is ", VerdictName(verdict.verdict),
                   ", so it is not played back: ", verdict.reason);
  }
  std::optional<RunResult> run = AttestedRun(verdict);
  if (!run || !verdict.has_messages)
    return Unready("the receipt has no steps to play back; export it with --steps");
  if (run->snapshot || !run->with.empty() || (run->parent && run->parent->relation != "replays")) {
    return Unready("run ", run->id, " started from files that its receipt lacks, such as ",
                   "uncommitted changes or an earlier run's; play it back where it was recorded");
  }
  return Original{*std::move(run), std::move(stored), JournalDigestIn(verdict)};
}

// The files and the conversation that it started from.
absl::StatusOr<ParentRun> PlanStart(const ProjectStore& store, const RunResult& run,
                                    RunOptions& options) {
  ABX_LET(Json request, RequestOf(store, run));
  // What was redacted there is a key or a secret, and a playback needs neither.
  request.Erase("files");
  for (const Json env = request["env"]; const auto& [name, value] : env.members()) {
    if (value.is_null()) request.Set("env", request["env"].Without(name));
  }
  request.Erase("budget");
  ABX_TRY(InheritRequest(run, request, options));
  const RunLink link = run.parent.value_or(RunLink());
  ABX_LET(ParentRun parent, ParentFrom(store, run, /*go_on=*/false));
  const RunLink own = parent.link.value_or(RunLink());
  const fs::path patch = store.runs.Directory(run.id).first_patch();
  if (link.relation == "continues" || link.relation == "rewinds") {
    RunOptions again = options;
    again.resume = link.run;
    again.at = link.step;
    again.origin.base.clear();
    // Without that, the agent has only the files.
    if (auto earlier = PlanResume(store, again);
        earlier.ok() && again.origin.base == run.base_commit && again.agent == run.agent)
      parent = *std::move(earlier);
  }
  if (parent.resumption) parent.resumption->warnings.clear();
  if (parent.patch.empty() && Exists(patch)) parent.patch = patch;
  parent.link = RunLink{run.id, "plays", own.receipt};
  return parent;
}

// A command of the user's own was run by `sh -c`.
void TakeCommand(const std::string& line, RunOptions& options) {
  const std::vector<SimpleCommand> commands = CommandsIn(line);
  if (commands.size() != 1 || !options.command.empty()) return;
  const Strings& words = commands[0].words;
  if (words.size() < 4 || words[0] != "/bin/sh" || words[1] != "-c") return;
  options.command = words[2];
  if (options.args.empty()) options.args = {words.begin() + 4, words.end()};
}

absl::StatusOr<RunPlan> PlanPlayback(const Runner& runner, const PlaybackOptions& given,
                                     const Original& original,
                                     const std::shared_ptr<Recording>& recording) {
  const ProjectStore& store = runner.store();
  const RunResult& run = original.run;
  RunOptions options{.agent = run.agent,
                     .task = run.task,
                     .model = run.model,
                     .command = given.command,
                     .args = given.args,
                     .grants = given.grants};
  if (Trim(options.task).empty()) options.task = "Go on.";
  ParentRun parent{.link = RunLink{run.id, "plays", original.journal}, .directory = run.directory};
  if (given.receipt.empty()) {
    ABX_LET(parent, PlanStart(store, run, options));
  } else {
    if (fs::path(run.directory).is_absolute() || Has(fs::path(run.directory), ".."))
      return Invalid("the receipt names a directory outside the project");
    options.clean = true;
    TakeCommand(original.stored.events.agent_command, options);
  }
  options.origin.base = run.base_commit;
  options.checks = Strings();
  parent.steps.reset();
  if (!run.checks.empty() && given.receipt.empty()) {
    ABX_LET(parent.steps, StepsToRepeat(run, Strings(), store.project->manifest));
  }
  parent.played = {.api = recording->first_call().api.text,
                   .model = recording->first_call().model,
                   .answer = std::bind_front(&Recording::Answer, recording)};
  ABX_LET(RunPlan plan, runner.Plan(options, parent));
  // The agent could run the checks' programs then, too.
  for (const CheckResult& check : run.checks)
    Extend(plan.session.policy.box.programs, ProgramsIn(check.command));
  SessionPlan& session = plan.session;
  session.outline.kind = "playback";
  session.offline = true;
  session.tool_cache = false;
  session.home = SessionPlan::Home::kInMemory;
  return plan;
}

std::string WhyItDiffers(const StoredSteps& stored, const StepTaken& was, const StepTaken& is) {
  const auto call = stored.events.calls.find(was.call.value_or(0));
  if (call != stored.events.calls.end() && call->second.redacted)
    return "redaction changed the model's reply, so the agent got a placeholder";
  for (const StepHost& use : was.hosts) {
    if (use.outcome == "connected")
      return Cat("it had reached ", use.host, ", and a playback has no network");
  }
  if (std::ranges::count(was.flags, "unexplained_change", &StepFlag::kind) > 0)
    return "something in the background had changed files by then, and a playback does not wait";
  const auto names = [](const StepTaken& step) {
    Strings paths;
    for (const StepFile& file : step.files) paths.push_back(file.path);
    return paths.empty() ? "no file" : NameSome(paths);
  };
  if (names(was) != names(is))
    return Cat("it changed ", names(is), ", and had changed ", names(was));
  return Cat("the same reply led to other contents of ", names(is),
             "; the command may depend on the time, chance or this machine");
}

void FindDifference(const StoredSteps& stored, const StepEvents& played, bool one_turn,
                    Playback& result) {
  std::map<uint64_t, const StepTaken*> by_call;
  for (const StepTaken& step : played.steps) {
    const auto call = played.calls.find(step.call.value_or(0));
    if (step.step == 0) by_call[0] = &step;
    if (call != played.calls.end()) by_call[call->second.plays.value_or(UINT64_MAX)] = &step;
  }
  result.steps = by_call.size() - by_call.count(0);
  for (const StepTaken& was : stored.events.steps) {
    if (!was.tree || (was.step > 0 && !was.call)) continue;
    const auto found = by_call.find(was.call.value_or(0));
    if (found == by_call.end() && one_turn && was.file_count == 0) continue;
    if (found == by_call.end()) {
      result.why = "the agent ended without asking for its reply";
    } else if (found->second->tree.value_or(Fixed()).text == was.tree->text) {
      continue;
    } else {
      result.why =
          was.step == 0 ? "it starts from other files" : WhyItDiffers(stored, was, *found->second);
    }
    result.step = was.step;
    return;
  }
}

// Whether the agent asked for the last of its own replies.
bool GotToTheEnd(const StepEvents& recorded, const StepEvents& played) {
  uint64_t last = 0;
  for (const auto& [number, call] : recorded.calls) {
    if (call.purpose.text == "step" && call.thread == 0) last = number;
  }
  return std::ranges::any_of(
      played.calls, [last](const auto& entry) { return entry.second.plays.value_or(0) == last; });
}

// The name of one of the other repositories; empty if they are the same.
std::string OtherThatDiffers(const RunResult& run, const RunResult& again) {
  const auto tree = [](const OtherRepository& each) {
    return each.patch.value_or(PatchSummary()).tree;
  };
  const auto differing = std::ranges::mismatch(run.with, again.with, {}, tree, tree).in1;
  return differing == run.with.end() ? "" : differing->name;
}

}  // namespace

absl::StatusOr<Playback> PlayBack(const Runner& runner, const PlaybackOptions& options,
                                  RunObserver observer) {
  const ProjectStore& store = runner.store();
  ABX_TRY(store.project.CheckReady());
  if (options.receipt.empty() && !options.signer.empty())
    return Invalid("a signer needs a receipt");
  ABX_LET(const Original original,
          options.receipt.empty() ? FromState(store, options.run) : FromReceipt(options));
  const RunResult& run = original.run;
  if (run.kind != "run")
    return Unready("only an agent's run can be played back, and not a ", run.kind);
  ABX_LET(const Redactor redactor, Redactor::Create(store.project->manifest.redaction));
  // An agent that a person drove is now given no more than one task.
  const bool one_turn = original.stored.events.had_terminal;
  ABX_LET(const auto recording, Recording::Of(original.stored, redactor, one_turn));
  ABX_LET(const Run work,
          runner.Start(PlanPlayback(runner, options, original, recording), std::move(observer)));
  const std::stop_callback cancel(options.stop, [&work] { work.Cancel(); });
  ABX_LET(const RunResult again, work.Wait());
  if (again.status == RunStatus::kCancelled)
    return absl::CancelledError("the playback was cancelled");
  ABX_LET(const StoredSteps played, StoredSteps::Of(store.runs, again));

  Playback result{.run = run.id, .id = again.id};
  FindDifference(original.stored, played.events, one_turn, result);
  const bool ended_as_well = run.exit_status != 0 || again.exit_status == 0;
  const std::string other = OtherThatDiffers(run, again);
  result.same = ended_as_well && other.empty() &&
                GotToTheEnd(original.stored.events, played.events) && run.patch && again.patch &&
                run.patch->tree == again.patch->tree;
  if (!result.same && !result.step) {
    result.step = std::max<uint64_t>(original.stored.events.steps.size(), 1) - 1;
    result.why = recording->unanswered() > 0
                     ? "the agent went on to call the model once more"
                     : Cat("the files", other.empty() ? "" : " of ", other, " differ after it");
  }
  if (!ended_as_well) Append(result.why, " (", again.outcome, ')');
  return result;
}

}  // namespace agentbox
