// Going on with an earlier run's workspace and conversation.

#include <ranges>

#include "base/unicode.h"
#include "manifest/scope.h"
#include "project/conversation.h"
#include "project/stored_work.h"
#include "run/run_plan.h"
#include "run/stored_options.h"

namespace agentbox {
namespace {

// With the task and the checks' output, the prompt must fit in one argument.
constexpr size_t kMaxPromptBytes = size_t{124} << 10;
constexpr size_t kMaxSummaryBytes = size_t{48} << 10;
constexpr size_t kMaxSummarisedRuns = 10;
constexpr size_t kMaxSummarisedFiles = 50;

// One that ended before it had a copy did nothing, so the one before it stands in.
absl::StatusOr<RunResult> RunToResume(const ProjectStore& store, const std::string& name) {
  ABX_LET(RunResult run, ChooseRunWithWork(store, name));
  while (!run.patch && run.status != RunStatus::kRunning) {
    std::optional<RunResult> earlier = store.runs.Earlier(run);
    if (!earlier) break;
    run = *std::move(earlier);
  }
  ABX_TRY(CheckCanFollow(run));
  if (MainCheckout(run.project) != MainCheckout(store.project->root) && Exists(run.project))
    return Unready("run ", run.id, " belongs to ", run.project, "; go on with it there");
  for (const OtherRepository& other : run.with)
    ABX_TRY(WithWork(store, store.runs.PartOf(run, other)).status());
  return run;
}

// The latest of the line in which an agent worked.
RunResult LastAgentsRun(const RunStore& runs, RunResult run) {
  while (run.kind == "shell") {
    std::optional<RunResult> earlier = runs.Earlier(run);
    if (!earlier) break;
    run = *std::move(earlier);
  }
  return run;
}

// The first task always, and of the rest the latest.
std::string Summarise(const RunStore& runs, const RunResult& run, size_t room,
                      const std::optional<Rewinding>& rewinding) {
  std::vector<RunResult> line = runs.LineOf(run);
  std::erase_if(line, [](const RunResult& each) { return each.kind == "shell"; });
  if (line.size() > kMaxSummarisedRuns)
    line.erase(line.begin() + 1, line.end() - (kMaxSummarisedRuns - 1));
  std::string text =
      "You are taking over work that is under way. Its changes are already in the files.";
  const size_t share = room / ((2 * line.size()) + 1);
  for (std::string task; const RunResult& each : line) {
    if (!each.task.empty() && std::exchange(task, each.task) != each.task)
      Append(text, "\n\nThe user asked:\n", TruncateUtf8(each.task, share));
    if (rewinding && each.id == run.id) break;
    if (const std::string answer = FinalAnswer(runs, each.id).value_or(""); !answer.empty())
      Append(text, "\n\nThe agent then answered:\n", TruncateUtf8(answer, share));
  }
  if (rewinding) text += rewinding->story;
  const PatchSummary patch = rewinding ? PatchSummary() : run.patch.value_or(PatchSummary());
  if (patch.file_count > 0) Append(text, "\n\nFiles changed so far (", patch.file_count, "):");
  for (const FileChange& file : patch.files | std::views::take(kMaxSummarisedFiles))
    Append(text, '\n', file.change, ' ', file.path);
  std::erase(text, '\0');
  return Cat(TruncateUtf8(text, room));
}

void FindConversation(const ProjectStore& store, const RunResult& agents, const RunOptions& options,
                      Resumption& resumption) {
  const Manifest& manifest = store.project->manifest;
  const auto spec = manifest.agents.find(options.agent);
  if (options.agent != agents.agent || spec == manifest.agents.end() ||
      spec->second.resume_args.empty() || !Trim(options.command).empty())
    return;
  const fs::path home = manifest.persistent_home
                            ? PersistentHome(store.state, store.project->root, options.agent)
                            : store.runs.Directory(agents.id).conversation();
  // In a persistent HOME, the latest conversation may be another run's.
  resumption.resumes = manifest.persistent_home
                           ? ReadFile(Cat(home, ".last"), 100).value_or("") == agents.id
                           : Exists(home);
  if (resumption.resumes && Contains(Join(spec->second.resume_args, " "), "{conversation}")) {
    const Strings& folders = spec->second.conversation;
    if (!folders.empty()) resumption.conversation_id = LatestConversation(home, folders[0]);
    resumption.resumes = !resumption.conversation_id.empty();
  }
  if (resumption.resumes && !manifest.persistent_home) resumption.conversation = home;
  if (!resumption.resumes)
    resumption.warnings.push_back(
        Cat("run ", agents.id, " left no conversation, so the agent gets a summary"));
}

// Nothing without a step, or for the last, which is where the run ended.
absl::StatusOr<std::optional<Rewinding>> PlanRewinding(const ProjectStore& store,
                                                       const RunResult& run,
                                                       const RunOptions& options,
                                                       ParentRun& parent) {
  if (!options.at || (run.steps > 0 && *options.at == run.steps)) return std::nullopt;
  if (!options.onto.empty())
    return Invalid("give --at or --onto, not both; continue once more for the other");
  return Rewind(store, run, *options.at, parent);
}

absl::Status RewindResumption(const RunResult& run, const Rewinding& rewinding,
                              Resumption& resumption) {
  Extend(resumption.warnings, rewinding.warnings);
  if (!run.with.empty())
    resumption.warnings.emplace_back("the other repositories are as the run left them");
  if (!resumption.resumes) return absl::OkStatus();
  if (!resumption.conversation.empty()) {
    ABX_LET(resumption.rewound, RewindConversation(resumption.conversation, rewinding.marks));
  }
  if (!resumption.rewound.empty()) return absl::OkStatus();
  resumption.resumes = false;
  resumption.conversation.clear();
  resumption.warnings.emplace_back(
      "its conversation cannot be cut at that step, so the agent gets a summary of the steps");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ParentRun> PlanResume(const ProjectStore& store, RunOptions& options) {
  if (!options.replay.empty() || !options.from.empty() || options.origin.dirty ||
      !options.origin.base.empty())
    return Invalid("the earlier run decides the base; to change that, give --onto");
  ABX_LET(const RunResult run, RunToResume(store, options.resume));
  ABX_LET(const Json request, RequestOf(store, run));
  const RunResult agents = LastAgentsRun(store.runs, run);
  ABX_TRY(InheritRequest(agents, request, options));
  if (options.name.empty()) options.name = run.name;
  ABX_LET(ParentRun parent, ParentFrom(store, run, /*go_on=*/true));
  if (!run.checks.empty()) {
    ABX_LET(parent.steps, StepsToRepeat(run, options.checks, store.project->manifest));
  }
  const bool has_task = !Trim(options.task).empty();
  Resumption resumption{has_task ? options.task : run.task, !has_task && run.task_redacted};
  ABX_LET(const std::optional<Rewinding> rewinding, PlanRewinding(store, run, options, parent));
  if (std::string later = store.runs.DescribeLater(run); !later.empty() && !rewinding)
    resumption.warnings.push_back(std::move(later));
  ABX_LET(parent.report, rewinding ? std::string() : FailureReport(store, run));

  options.origin.base = run.base_commit;
  if (!options.onto.empty()) {
    ABX_LET(const Repository onto, Repository::Open(store.project->root, options.onto));
    options.origin.base = onto.head;
    if (onto.head != run.base_commit) {
      ABX_LET(const Strings conflicts, MoveParent(store, run, onto, parent));
      Append(parent.report, "\n\nThe work has been moved onto commit ", onto.head,
             ", so files may have changed.");
      if (!conflicts.empty()) {
        Append(parent.report,
               " First resolve the conflicts in: ", TruncateUtf8(Join(conflicts, ", "), 2000));
        resumption.warnings.push_back(Cat("the work conflicts with the new base in ",
                                          NameSome(conflicts), "; the agent has to resolve that"));
      }
      if (run.snapshot)
        resumption.warnings.emplace_back(
            "the uncommitted changes that the work started from stay behind");
      if (!run.kept.branches.empty() || run.kept.stashes > 0)
        resumption.warnings.push_back(Cat("other branches and stashes stay with run ", run.id));
    }
  }
  if (!has_task && !options.terminal) options.task = "Go on with the task.";
  FindConversation(store, agents, options, resumption);
  if (rewinding) ABX_TRY(RewindResumption(run, *rewinding, resumption));
  if (!resumption.resumes) {
    const size_t used = std::min(options.task.size() + parent.report.size() + 100, kMaxPromptBytes);
    resumption.summary =
        Summarise(store.runs, run, std::min(kMaxSummaryBytes, kMaxPromptBytes - used), rewinding);
  }
  parent.resumption = std::move(resumption);
  return parent;
}

absl::StatusOr<RunPlan> RunPlan::ForShell(const ProjectStore& store, const std::string& run,
                                          Command command) {
  ABX_TRY(store.project.CheckReady());
  RunOptions options{.terminal = TerminalSize(), .resume = run};
  ABX_LET(ParentRun parent, PlanResume(store, options));
  ABX_LET(Policy policy, Policy::Resolve(*store.project, store.state, options.grants));
  if (parent.resumption) parent.resumption->warnings.clear();
  RunOptions no_agent = options;
  no_agent.agent = no_agent.model = "";
  ABX_LET(RunPlan plan, Outline(store, no_agent, std::move(policy), parent));
  plan.session.outline.kind = "shell";
  plan.session.request = RequestToJson(options, plan.session.redactor).Canonical();
  plan.LetPark(store);
  plan.work = CommandPlan{.command = std::move(command), .shown = std::nullopt, .by_person = true};
  return plan;
}

}  // namespace agentbox
