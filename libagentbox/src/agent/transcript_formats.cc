// Each agent's events, as common claims.

#include "agent/transcript.h"

namespace agentbox {
namespace {

using enum Claim::Kind;
using Claims = std::vector<Claim>;
using Count = std::optional<uint64_t>;

Claim Call(std::string_view tool, const Json& input) {
  if (input["command"].is_string()) return {kCommand, input["command"].bytes()};
  return {kTool, Cat(Trim(Cat(tool, ' ', input["file_path"].str(), input["filePath"].str(),
                              input["pattern"].str())))};
}

Claim Result(const Json& output, const Json& exit_status = {}) {
  Claim claim{.kind = kResult, .text = output.bytes(), .exit_status = exit_status.count()};
  for (const Json& block : output.items()) claim.text += block["text"].str();
  return claim;
}

// For those who count cached input apart from the rest.
Usage WithCache(const Json& fresh, const Json& cached, const Json& written) {
  Usage usage{.input = fresh.count(), .cached = cached.count(), .cache_write = written.count()};
  if (usage.input) *usage.input += usage.cached.value_or(0) + usage.cache_write.value_or(0);
  return usage;
}

// Codex gives `/bin/bash -lc 'COMMAND'`.
std::string WithoutShell(std::string_view line) {
  std::string_view rest = line.substr(std::min(line.find(' '), line.size()));
  const bool plain = Consume(rest, " -lc '") && rest.find('\'') + 1 == rest.size();
  return Cat(plain ? rest.substr(0, rest.size() - 1) : line);
}

std::optional<Claims> ReadCodexItem(const Json& item, bool started) {
  const std::string_view type = item["type"].str();
  if (type == "command_execution") {
    return Claims{started ? Claim{kCommand, WithoutShell(item["command"].str())}
                          : Result(item["aggregated_output"], item["exit_code"])};
  }
  if (type == "mcp_tool_call") {
    return Claims{started ? Claim{kTool, Cat(item["server"].str(), ' ', item["tool"].str())}
                          : Result(item["result"]["content"])};
  }
  if (started) return Claims{};
  if (type == "agent_message") return Claims{{kMessage, item["text"].bytes()}};
  if (type == "error") return Claims{{kNotice, item["message"].bytes()}};
  if (type != "file_change") return std::nullopt;
  Claims claims;
  for (const Json& change : item["changes"].items())
    claims.push_back({.kind = kTool,
                      .text = Cat(change["kind"].str(), ' ', change["path"].str()),
                      .done = true});
  return claims;
}

std::optional<Claims> ReadCodex(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "thread.started" || type == "turn.started") return Claims{};
  if (type == "item.started" || type == "item.completed")
    return ReadCodexItem(event["item"], type == "item.started");
  if (type == "error") return Claims{{kNotice, event["message"].bytes()}};
  if (type == "turn.failed") return Claims{{kFailure, event["error"]["message"].bytes()}};
  if (type != "turn.completed") return std::nullopt;
  const Json& usage = event["usage"];
  return Claims{{.kind = kUsage,
                 .usage = {.input = usage["input_tokens"].count(),
                           .cached = usage["cached_input_tokens"].count(),
                           .cache_write = usage["cache_write_input_tokens"].count(),
                           .output = usage["output_tokens"].count(),
                           .reasoning = usage["reasoning_output_tokens"].count()}}};
}

Claims ReadClaudeResult(const Json& event) {
  const Json& counts = event["usage"];
  Usage usage = WithCache(counts["input_tokens"], counts["cache_read_input_tokens"],
                          counts["cache_creation_input_tokens"]);
  usage.output = counts["output_tokens"].count();
  usage.cost_usd = event["total_cost_usd"].number();
  // It prints 0 when the API gave no split, too.
  if (const Count thinking = counts["output_tokens_details"]["thinking_tokens"].count();
      thinking > 0)
    usage.reasoning = thinking;
  // There is one more result after each subagent that worked in the background.
  Claims claims = {{.kind = kUsage, .usage = usage, .cost_is_total = true}};
  if (event["is_error"].is_true())
    claims.push_back({kFailure, event[event["result"].is_string() ? "result" : "subtype"].bytes()});
  return claims;
}

std::optional<Claims> ReadClaude(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "result") return ReadClaudeResult(event);
  if (type == "system" && event["subtype"].str() == "init") return Claims{};
  if (type == "system" && event["subtype"].str() == "api_retry")
    return Claims{{kNotice, Cat("retrying after ", event["error"].str())}};
  if (type != "assistant" && type != "user") return std::nullopt;
  Claims claims;
  for (const Json& block : event["message"]["content"].items()) {
    const std::string_view kind = block["type"].str();
    // An API's error comes as a message first, and then as the result.
    if (kind == "text" && type == "assistant" && event["error"].is_null())
      claims.push_back({kMessage, block["text"].bytes()});
    if (kind == "tool_use") claims.push_back(Call(block["name"].str(), block["input"]));
    if (kind == "tool_result")
      claims.emplace_back(Result(block["content"])).failed = block["is_error"].is_true();
  }
  return claims;
}

std::optional<Claims> ReadOpenCode(const Json& event) {
  const std::string_view type = event["type"].str();
  const Json& part = event["part"];
  if (type == "step_start") return Claims{};
  if (type == "text") return Claims{{kMessage, part["text"].bytes()}};
  if (type == "error") {
    const Json& message = event["error"]["data"]["message"];
    return Claims{{kFailure, (message.is_string() ? message : event["error"]["name"]).bytes()}};
  }
  if (type == "tool_use") {
    const Json& state = part["state"];
    return Claims{
        Call(part["tool"].str(), state["input"]),
        Result(state[state["error"].is_string() ? "error" : "output"], state["metadata"]["exit"])};
  }
  if (type != "step_finish") return std::nullopt;
  const Json& counts = part["tokens"];
  Usage usage = WithCache(counts["input"], counts["cache"]["read"], counts["cache"]["write"]);
  usage.reasoning = counts["reasoning"].count();
  if (const Count text = counts["output"].count())
    usage.output = *text + usage.reasoning.value_or(0);
  // It prints 0 when it has no price.
  if (part["cost"].number() > 0) usage.cost_usd = part["cost"].number();
  return Claims{{.kind = kUsage, .usage = usage}};
}

std::optional<Claims> ReadGemini(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "init" || event["role"].str() == "user") return Claims{};
  if (type == "message") return Claims{{kPiece, event["content"].bytes()}};
  if (type == "tool_use") return Claims{Call(event["tool_name"].str(), event["parameters"])};
  if (type == "tool_result") {
    const Json& error = event["error"]["message"];
    Claim result = Result(error.is_string() ? error : event["output"]);
    result.failed = error.is_string();
    return Claims{result};
  }
  if (type == "error") return Claims{{kNotice, event["message"].bytes()}};
  if (type != "result") return std::nullopt;
  const Json& counts = event["stats"];
  Usage usage{.input = counts["input_tokens"].count(),
              .cached = counts["cached"].count(),
              .output = counts["output_tokens"].count()};
  // Reasoning shows only in the total.
  const Count total = counts["total_tokens"].count();
  if (total && usage.input && usage.output && *total >= *usage.input + *usage.output) {
    usage.reasoning = *total - *usage.input - *usage.output;
    usage.output = *total - *usage.input;
  }
  Claims claims = {{.kind = kUsage, .usage = usage}};
  if (event["status"].str() == "error")
    claims.push_back({kFailure, event["error"]["message"].bytes()});
  return claims;
}

// Of `--format stream-json`, from its documentation only: no published release has that yet.
std::optional<Claims> ReadHermes(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "system") return Claims{};
  if (type == "text") return Claims{{kPiece, event["text"].bytes()}};
  if (type == "tool_use") return Claims{Call(event["name"].str(), event["input"])};
  if (type == "tool_result") return Claims{Result(event["output"])};
  if (type != "result") return std::nullopt;
  const Json& counts = event["tokens"];
  Usage usage = WithCache(counts["input"], counts["cache_read"], counts["cache_write"]);
  usage.output = counts["output"].count();
  Claims claims = {{.kind = kUsage, .usage = usage}};
  if (event["error"].is_string()) claims.push_back({kFailure, event["error"].bytes()});
  return claims;
}

}  // namespace

Transcript::Reader Transcript::ReaderFor(std::string_view format) {
  constexpr std::array<std::pair<std::string_view, Reader>, 5> kReaders = {
      {{"codex", ReadCodex},
       {"claude", ReadClaude},
       {"opencode", ReadOpenCode},
       {"gemini", ReadGemini},
       {"hermes", ReadHermes}}};
  for (const auto& [name, reader] : kReaders) {
    if (name == format) return reader;
  }
  return nullptr;
}

}  // namespace agentbox
