#include "session/metrics.h"

#include "base/strings.h"

namespace agentbox {

void ReportRun(Telemetry& telemetry, const RunResult& run) {
  constexpr Metric kRuns = {"agentbox_runs_total", "Runs that have ended."};
  constexpr Metric kTime = {"agentbox_run_duration_seconds", "How long they took."};
  constexpr Metric kTokens = {"agentbox_tokens_total", "Tokens that they spent."};
  const std::string_view status = RunStatusName(run.status);
  const Usage& usage = run.usage;
  telemetry.Count(kRuns, {{"kind", run.kind}, {"agent", run.agent}, {"status", status}});
  telemetry.Time(kTime, {{"kind", run.kind}}, run.elapsed);
  if (usage.input)
    telemetry.Count(kTokens, {{"agent", run.agent}, {"type", "input"}}, *usage.input);
  if (usage.output)
    telemetry.Count(kTokens, {{"agent", run.agent}, {"type", "output"}}, *usage.output);
  if (!telemetry.traces()) return;
  const bool agent = !run.agent.empty();
  telemetry.Export(
      {.name = agent ? "invoke_agent " + run.agent : "agentbox." + run.kind,
       .start = run.started,
       .run = run.id,
       .is_run = true,
       .error = Cat(
           run.status == RunStatus::kPassed || run.status == RunStatus::kUnchecked ? "" : status),
       .attributes = Json::Object({{"agentbox.run.id", run.id},
                                   {"agentbox.run.status", status},
                                   {"gen_ai.operation.name", OrNull(agent ? "invoke_agent" : "")},
                                   {"gen_ai.agent.name", OrNull(run.agent)},
                                   {"gen_ai.agent.id", OrNull(run.agent_did)},
                                   {"gen_ai.request.model", OrNull(run.model)},
                                   {"gen_ai.usage.input_tokens", usage.input},
                                   {"gen_ai.usage.output_tokens", usage.output},
                                   {"gen_ai.usage.cache_read.input_tokens", usage.cached}})});
}

}  // namespace agentbox
