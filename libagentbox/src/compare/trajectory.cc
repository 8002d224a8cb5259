// A run's steps in the Agent Trajectory Interchange Format.

#include <set>
#include <span>

#include "agentbox/text.h"
#include "base/timestamp.h"
#include "base/unicode.h"
#include "compare/export.h"
#include "project/stored_steps.h"

namespace agentbox {
namespace {

// The format has no other way with bytes than as text.
std::string AsText(const std::string& bytes) {
  return IsUtf8(bytes) ? bytes : EscapeForTerminal(bytes);
}

Json WithoutNulls(const Json& object) {
  Json kept = Json::Object();
  for (const auto& [name, value] : object.members()) {
    if (!value.is_null()) kept.Set(name, value);
  }
  return kept;
}

class TrajectoryWriter {
 public:
  TrajectoryWriter(const RunResult& run, std::vector<Step> steps)
      : run_(run), steps_(std::move(steps)) {}

  Json Write() const {
    Json whole = Thread(0);
    std::set<uint64_t> threads;
    Json::Array subagents;
    for (const Step& step : steps_) {
      if (step.thread != 0 && threads.insert(step.thread).second)
        subagents.push_back(Thread(step.thread));
    }
    if (!subagents.empty()) whole.Set("subagent_trajectories", subagents);
    const Usage& usage = run_.usage;
    whole.Set("final_metrics",
              WithoutNulls(Json::Object({{"total_prompt_tokens", usage.input},
                                         {"total_completion_tokens", usage.output},
                                         {"total_cached_tokens", usage.cached},
                                         {"total_cost_usd", usage.cost_usd},
                                         {"total_steps", whole["steps"].items().size()}})));
    return whole.Set("extra", Json::Object({{"status", RunStatusName(run_.status)},
                                            {"base_commit", OrNull(run_.base_commit)}}));
  }

 private:
  std::string NameOf(uint64_t thread) const {
    return thread == 0 ? run_.id : Cat(run_.id, '-', thread);
  }

  Json Thread(uint64_t thread) const {
    Json::Array entries;
    const auto add = [&entries](Json entry, absl::Time time) {
      entry.Set("step_id", entries.size() + 1).Set("timestamp", FormatTimestamp(time));
      entries.push_back(WithoutNulls(entry));
    };
    const auto ask = [&add](const std::string& text, absl::Time time) {
      add(Json::Object({{"source", "user"}, {"message", AsText(text)}}), time);
    };
    const auto first = std::ranges::find(steps_, thread, &Step::thread);
    if (thread == 0 && (first == steps_.end() || first->prompt.empty()))
      ask(run_.task, run_.started);
    for (const Step& step : steps_) {
      if (step.thread != thread) continue;
      if (!step.prompt.empty()) ask(step.prompt, step.started);
      add(Entry(step), step.started);
    }
    const Json agent = Json::Object(
        {{"name", run_.agent.empty() ? run_.kind : AsText(run_.agent)},
         {"version", run_.agent_version.empty() ? "unknown" : AsText(run_.agent_version)},
         {"model_name", OrNull(first == steps_.end() ? run_.model : first->model)}});
    return Json::Object({{"schema_version", "ATIF-v1.7"},
                         {"session_id", run_.id},
                         {"trajectory_id", NameOf(thread)},
                         {"agent", WithoutNulls(agent)},
                         {"steps", entries}});
  }

  // The subagents whose first steps come before its own thread's next.
  Json::Array StartedBy(const Step& step) const {
    Json::Array references;
    for (const Step& later :
         std::span(steps_).subspan(step.thread == 0 ? step.number : steps_.size())) {
      if (later.thread == 0) break;
      if (&*std::ranges::find(steps_, later.thread, &Step::thread) == &later)
        references.push_back(Json::Object({{"trajectory_id", NameOf(later.thread)}}));
    }
    return references;
  }

  Json Entry(const Step& step) const {
    Json::Array calls;
    Json::Array results;
    for (const StepCall& call : step.calls) {
      const std::string id =
          call.id.empty() ? Cat("step-", step.number, '-', calls.size() + 1) : call.id;
      Json arguments = Json::ParseOrNull(call.input);
      if (!arguments.is_object()) arguments = Json::Object({{"input", AsText(call.input)}});
      calls.push_back(Json::Object(
          {{"tool_call_id", id}, {"function_name", AsText(call.name)}, {"arguments", arguments}}));
      if (call.result)
        results.push_back(
            Json::Object({{"source_call_id", id}, {"content", AsText(*call.result)}}));
    }
    if (const Json::Array subagents = StartedBy(step); !subagents.empty())
      results.push_back(Json::Object({{"subagent_trajectory_ref", subagents}}));
    const Json told = Json::ParseOrNull(step.ToJson());
    Json extra;
    for (const char* name : {"step", "source", "tree", "files", "hosts", "flags", "side_calls"})
      extra.Set(name, told[name]);
    const Json metrics = WithoutNulls(Json::Object({{"prompt_tokens", step.usage.input},
                                                    {"completion_tokens", step.usage.output},
                                                    {"cached_tokens", step.usage.cached},
                                                    {"cost_usd", step.usage.cost_usd}}));
    return Json::Object(
        {{"source", "agent"},
         {"model_name", OrNull(step.model)},
         {"message", AsText(step.said)},
         {"reasoning_content", OrNull(AsText(step.thought))},
         {"tool_calls", calls.empty() ? Json() : calls},
         {"observation", results.empty() ? Json() : Json::Object({{"results", results}})},
         {"metrics", metrics.members().empty() ? Json() : metrics},
         {"extra", extra}});
  }

  const RunResult& run_;
  std::vector<Step> steps_;
};

}  // namespace

absl::StatusOr<std::string> TrajectoryOf(const RunStore& runs, std::string_view run) {
  ABX_LET(const RunResult result, runs.Get(run));
  ABX_LET(const StoredSteps stored, StoredSteps::Of(runs, result));
  ABX_LET(std::vector<Step> steps, stored.Tell());
  return TrajectoryWriter(result, std::move(steps)).Write().Canonical() + '\n';
}

}  // namespace agentbox
