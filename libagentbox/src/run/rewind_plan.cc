// Going on from a step of an earlier run.

#include <ranges>

#include "base/unicode.h"
#include "project/step_history.h"
#include "run/replay_plan.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kMaxToldStepBytes = 400;
constexpr size_t kMaxToldStepsBytes = size_t{24} << 10;

// What an agent's own record of a step is bound to hold: the ids of its calls, or of its reply.
absl::StatusOr<Strings> MarksOf(const StoredSteps& stored, const Step& step) {
  Strings marks;
  for (const StepCall& call : step.calls) marks.push_back(call.id);
  const std::vector<StepTaken>& taken = stored.events.steps;
  const auto call = stored.events.calls.find(
      step.number < taken.size() ? taken[step.number].call.value_or(0) : 0);
  if (marks.empty() && call != stored.events.calls.end()) {
    marks.push_back(call->second.reply_id);
    ABX_LET(const ModelMessage reply,
            stored.messages.Get(call->second.reply.value_or(Fixed()).text));
    // Responses has one for each item.
    if (!reply.parts.empty() && reply.parts.back().wire["id"].is_string())
      marks = {reply.parts.back().wire["id"].bytes()};
  }
  std::erase(marks, "");
  return marks;
}

// The latest, as far as they fit.
std::string TellOf(std::span<const Step> steps) {
  std::string text;
  for (const Step& step : std::views::reverse(steps)) {
    std::string line =
        Cat('\n', step.number, ". ", TruncateUtf8(Trim(step.said), kMaxToldStepBytes));
    for (const StepCall& call : step.calls)
      Append(line, " [", TruncateUtf8(call.gist, kMaxToldStepBytes), ']');
    if (text.size() + line.size() > kMaxToldStepsBytes) break;
    text.insert(0, line);
  }
  std::erase(text, '\0');
  return text.empty() ? "" : "\n\nThe steps so far:" + text;
}

}  // namespace

absl::StatusOr<Rewinding> Rewind(const ProjectStore& store, const RunResult& run, uint64_t step,
                                 ParentRun& parent) {
  ABX_LET(const StepHistory history, StepHistory::Open(store, run));
  ABX_LET(const std::string tree, history.TreeAt(step));
  ABX_LET(UniqueFd file,
          NamelessPatch(history.modules().git(), history.base(), tree, store.state.directory()));
  parent.tree = history.stored().events.steps[step].tree.value_or(Fixed()).text;
  parent.patch = Cat("/proc/self/fd/", file.get());
  parent.patch_owner = std::make_shared<UniqueFd>(std::move(file));
  ABX_LET(ScratchDirectory left_out, ScratchDirectory::In(store.state.directory()));
  ABX_LET(Strings warnings, history.WriteLeftOut(step, left_out.path()));
  parent.left_out = std::make_shared<ScratchDirectory>(std::move(left_out));
  if (parent.link) parent.link = RunLink{run.id, "rewinds", parent.link->receipt, step};

  ABX_LET(const std::vector<Step> steps, history.stored().Tell());
  Rewinding rewinding{.story = TellOf(std::span(steps).first(step)),
                      .warnings = std::move(warnings)};
  // The agent's conversation has no place for a subagent's step, and the result of the step that
  // starts one tells of later work.
  if (step == 0 || steps[step - 1].thread != 0 || (step < steps.size() && steps[step].thread != 0))
    return rewinding;
  for (const Step& each : std::span(steps).subspan(step - 1)) {
    if (each.thread != 0) continue;
    ABX_LET(rewinding.marks.emplace_back(), MarksOf(history.stored(), each));
  }
  return rewinding;
}

}  // namespace agentbox
