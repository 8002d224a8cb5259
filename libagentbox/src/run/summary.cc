#include "run/summary.h"

#include <array>

#include "base/timestamp.h"

namespace agentbox {
namespace {

constexpr std::array<std::string_view, 7> kStatusNames = {
    "passed", "failed", "unchecked", "timed_out", "cancelled", "interrupted", "running"};

uint64_t CountIn(const Json& value) { return value.count().value_or(0); }
uint16_t Port(const Json& value) { return static_cast<uint16_t>(CountIn(value)); }

std::optional<int> ExitStatus(const Json& value) {
  return value.count() ? std::optional(static_cast<int>(CountIn(value))) : std::nullopt;
}

template <typename Item, typename Convert>
Json Each(const std::vector<Item>& items, Convert convert) {
  Json::Array array;
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json PatchToJson(const PatchSummary& patch) {
  const auto file = [](const FileChange& change) {
    return Json::Object({{"path", change.path},
                         {"change", change.change},
                         {"from", OrNull(change.from)},
                         {"flags", change.flags}});
  };
  const auto finding = [](const PatchFinding& found) {
    return Json::Object({{"path", found.path}, {"rule", found.rule}});
  };
  return Json::Object({{"sha256", patch.sha256},
                       {"bytes", patch.bytes},
                       {"tree", patch.tree},
                       {"file_count", patch.file_count},
                       {"lines_added", patch.lines_added},
                       {"lines_removed", patch.lines_removed},
                       {"files", Each(patch.files, file)},
                       {"findings", Each(patch.findings, finding)},
                       {"holds_granted_secret", patch.holds_granted_secret}});
}

PatchSummary PatchFrom(const Json& json) {
  PatchSummary patch{.sha256 = json["sha256"].bytes(),
                     .bytes = CountIn(json["bytes"]),
                     .tree = json["tree"].bytes(),
                     .file_count = CountIn(json["file_count"]),
                     .holds_granted_secret = json["holds_granted_secret"].is_true(),
                     .lines_added = CountIn(json["lines_added"]),
                     .lines_removed = CountIn(json["lines_removed"])};
  for (const Json& file : json["files"].items()) {
    patch.files.push_back({file["path"].bytes(), file["change"].bytes(), file["from"].bytes(),
                           file["flags"].strings()});
  }
  for (const Json& found : json["findings"].items())
    patch.findings.push_back({found["path"].bytes(), found["rule"].bytes()});
  return patch;
}

Json HostsToJson(const RunResult& result) {
  const auto use = [](const HostUse& host) {
    return Json::Object({{"host", host.host},
                         {"port", host.port},
                         {"connections", host.connections},
                         {"sent", host.sent},
                         {"received", host.received}});
  };
  const auto denial = [](const HostDenial& host) {
    return Json::Object({{"host", host.host},
                         {"port", host.port},
                         {"reason", host.reason},
                         {"count", host.count},
                         {"allow", OrNull(host.allow)}});
  };
  return Json::Object(
      {{"allowed", Each(result.allowed, use)}, {"denied", Each(result.denied, denial)}});
}

Json CheckToJson(const CheckResult& step) {
  return Json::Object({{"command", step.command},
                       {"setup", step.setup},
                       {"passed", step.passed},
                       {"exit_status", step.exit_status},
                       {"outcome", step.outcome},
                       {"directory", step.directory},
                       {"redacted", step.redacted},
                       {"changed", step.changed}});
}

std::vector<CheckResult> ChecksFrom(const Json& steps) {
  std::vector<CheckResult> checks;
  for (const Json& step : steps.items()) {
    checks.push_back({step["command"].bytes(), step["setup"].is_true(), step["passed"].is_true(),
                      ExitStatus(step["exit_status"]), step["outcome"].bytes(),
                      step["directory"].bytes(), step["redacted"].is_true(),
                      step["changed"].strings()});
  }
  return checks;
}

Json KeptToJson(const KeptWork& kept) {
  return Json::Object({{"file_count", kept.file_count},
                       {"files", kept.files},
                       {"branches", kept.branches},
                       {"stashes", kept.stashes}});
}

Json DeliveryToJson(const KeyDelivery& key) {
  return Json::Object({{"name", key.name}, {"by", key.by}, {"host", OrNull(key.host)}});
}

Json LinkToJson(const RunLink& link) {
  return Json::Object({{"run", link.run}, {"relation", link.relation}, {"receipt", link.receipt}});
}

}  // namespace

std::string_view RunStatusName(RunStatus status) {
  return kStatusNames[static_cast<size_t>(status)];
}

Json UsageToJson(const Usage& usage) {
  return Json::Object(
      {{"input", usage.input},
       {"cached", usage.cached},
       {"cache_write", usage.cache_write},
       {"output", usage.output},
       {"reasoning", usage.reasoning},
       {"total", usage.input && usage.output ? Json(*usage.input + *usage.output) : Json()},
       {"cost_usd", usage.cost_usd}});
}

Json SummaryOf(const RunResult& result) {
  return Json::Object({{"id", result.id},
                       {"kind", result.kind},
                       {"status", RunStatusName(result.status)},
                       {"outcome", OrNull(result.outcome)},
                       {"exit_status", result.exit_status},
                       {"agent", OrNull(result.agent)},
                       {"agent_version", OrNull(result.agent_version)},
                       {"agent_did", OrNull(result.agent_did)},
                       {"offered", result.offered},
                       {"model", OrNull(result.model)},
                       {"task", OrNull(result.task)},
                       {"started", FormatTimestamp(result.started)},
                       {"elapsed_ms", absl::ToInt64Milliseconds(result.elapsed)},
                       {"base_commit", OrNull(result.base_commit)},
                       {"patch", result.patch ? PatchToJson(*result.patch) : Json()},
                       {"kept", KeptToJson(result.kept)},
                       {"protect", result.protect},
                       {"checks", Each(result.checks, CheckToJson)},
                       {"baseline", Each(result.baseline, CheckToJson)},
                       {"task_redacted", result.task_redacted},
                       {"snapshot", result.snapshot ? PatchToJson(*result.snapshot) : Json()},
                       {"directory", result.directory},
                       {"parent", result.parent ? LinkToJson(*result.parent) : Json()},
                       {"usage_source", OrNull(result.usage_source)},
                       {"cost_source", OrNull(result.cost_source)},
                       {"deliveries", Each(result.deliveries, DeliveryToJson)},
                       {"hosts", HostsToJson(result)},
                       {"usage", UsageToJson(result.usage)},
                       {"policy", Json::Parse(result.policy).value_or(Json())},
                       {"warnings", result.warnings}});
}

RunResult ResultFrom(const Json& summary) {
  RunResult result;
  result.id = summary["id"].bytes();
  result.kind = summary["kind"].bytes();
  result.status = RunStatus::kInterrupted;
  for (size_t i = 0; i < kStatusNames.size(); ++i) {
    if (summary["status"].str() == kStatusNames[i]) result.status = static_cast<RunStatus>(i);
  }
  result.outcome = summary["outcome"].bytes();
  result.exit_status = ExitStatus(summary["exit_status"]);
  result.agent = summary["agent"].bytes();
  result.agent_version = summary["agent_version"].bytes();
  result.model = summary["model"].bytes();
  result.task = summary["task"].bytes();
  result.started = ParseTimestamp(summary["started"].str()).value_or(absl::Time());
  result.agent_did = summary["agent_did"].bytes();
  result.offered = summary["offered"].strings();
  result.elapsed = absl::Milliseconds(CountIn(summary["elapsed_ms"]));
  result.base_commit = summary["base_commit"].bytes();
  if (summary["patch"].is_object()) result.patch = PatchFrom(summary["patch"]);
  if (summary["snapshot"].is_object()) result.snapshot = PatchFrom(summary["snapshot"]);
  const Json& kept = summary["kept"];
  result.kept = {CountIn(kept["file_count"]), kept["files"].strings(), kept["branches"].strings(),
                 CountIn(kept["stashes"])};
  result.protect = summary["protect"].strings();
  result.checks = ChecksFrom(summary["checks"]);
  result.baseline = ChecksFrom(summary["baseline"]);
  result.task_redacted = summary["task_redacted"].is_true();
  result.directory = summary["directory"].bytes();
  if (const Json& link = summary["parent"]; link.is_object())
    result.parent = {link["run"].bytes(), link["relation"].bytes(), link["receipt"].bytes()};
  result.usage_source = summary["usage_source"].bytes();
  result.cost_source = summary["cost_source"].bytes();
  for (const Json& key : summary["deliveries"].items())
    result.deliveries.push_back({key["name"].bytes(), key["by"].bytes(), key["host"].bytes()});
  for (const Json& host : summary["hosts"]["allowed"].items()) {
    result.allowed.push_back({host["host"].bytes(), Port(host["port"]),
                              CountIn(host["connections"]), CountIn(host["sent"]),
                              CountIn(host["received"])});
  }
  for (const Json& host : summary["hosts"]["denied"].items()) {
    result.denied.push_back({host["host"].bytes(), Port(host["port"]), host["reason"].bytes(),
                             CountIn(host["count"]), host["allow"].bytes()});
  }
  const Json& usage = summary["usage"];
  result.usage = {usage["input"].count(),  usage["cached"].count(),    usage["cache_write"].count(),
                  usage["output"].count(), usage["reasoning"].count(), usage["cost_usd"].number()};
  result.policy = summary["policy"].Canonical();
  result.warnings = summary["warnings"].strings();
  return result;
}

std::string RunResult::ToJson() const {
  return SummaryOf(*this)
      .Set("project", OrNull(project.native()))
      .Set("recovered", recovered)
      .Canonical();
}

}  // namespace agentbox
