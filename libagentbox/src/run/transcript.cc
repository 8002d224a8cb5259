#include "run/transcript.h"

#include "base/error.h"

namespace agentbox {
namespace {

using enum Claim::Kind;

// A longer line is a tool's output, which holds nothing that is read here.
constexpr size_t kMaxLineBytes = size_t{4} << 20;

std::vector<Claim> ReadCodexItem(const Json& item, bool started) {
  const std::string_view type = item["type"].str();
  if (started && type == "command_execution") return {{kCommand, item["command"].bytes()}};
  if (started && type == "mcp_tool_call")
    return {{kTool, Cat(item["server"].str(), ' ', item["tool"].str())}};
  if (started) return {};
  if (type == "agent_message") return {{kMessage, item["text"].bytes()}};
  if (type == "error") return {{kNotice, item["message"].bytes()}};
  std::vector<Claim> claims;
  for (const Json& change : item["changes"].items())
    claims.push_back({kTool, Cat(change["kind"].str(), ' ', change["path"].str())});
  return claims;
}

std::vector<Claim> ReadCodex(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "item.started" || type == "item.completed")
    return ReadCodexItem(event["item"], type == "item.started");
  if (type == "error") return {{kNotice, event["message"].bytes()}};
  if (type == "turn.failed") return {{kFailure, event["error"]["message"].bytes()}};
  if (type != "turn.completed") return {};
  const Json& usage = event["usage"];
  return {{.kind = kUsage,
           .usage = {.input = usage["input_tokens"].count(),
                     .cached = usage["cached_input_tokens"].count(),
                     .cache_write = usage["cache_write_input_tokens"].count(),
                     .output = usage["output_tokens"].count(),
                     .reasoning = usage["reasoning_output_tokens"].count()}}};
}

Usage ClaudeUsage(const Json& result) {
  const Json& counts = result["usage"];
  Usage usage{.cached = counts["cache_read_input_tokens"].count(),
              .cache_write = counts["cache_creation_input_tokens"].count(),
              .output = counts["output_tokens"].count(),
              .cost_usd = result["total_cost_usd"].number()};
  // Anthropic counts cached input apart from the rest.
  if (const std::optional<uint64_t> fresh = counts["input_tokens"].count()) {
    usage.input = *fresh + usage.cached.value_or(0) + usage.cache_write.value_or(0);
  }
  // It prints 0 when the API gave no split, too.
  if (const auto thinking = counts["output_tokens_details"]["thinking_tokens"].count();
      thinking > 0)
    usage.reasoning = thinking;
  return usage;
}

std::vector<Claim> ReadClaude(const Json& event) {
  std::vector<Claim> claims;
  if (event["type"].str() == "result") {
    claims.push_back({.kind = kUsage, .usage = ClaudeUsage(event)});
    if (event["is_error"].is_true())
      claims.push_back(
          {kFailure, event[event["result"].is_string() ? "result" : "subtype"].bytes()});
  }
  if (event["type"].str() != "assistant") return claims;
  for (const Json& block : event["message"]["content"].items()) {
    const Json& input = block["input"];
    if (block["type"].str() == "text") claims.push_back({kMessage, block["text"].bytes()});
    if (block["type"].str() != "tool_use") continue;
    claims.push_back(
        input["command"].is_string()
            ? Claim{kCommand, input["command"].bytes()}
            : Claim{kTool, Cat(Trim(Cat(block["name"].str(), ' ', input["file_path"].str(),
                                        input["pattern"].str())))});
  }
  return claims;
}

}  // namespace

Transcript::Transcript(std::string_view format, OnClaim on_claim)
    : read_(format == "claude" ? ReadClaude : ReadCodex), on_claim_(std::move(on_claim)) {}

absl::Status Transcript::Feed(std::string_view bytes) {
  if (bytes.empty()) return EndLine();
  while (true) {
    const size_t end = bytes.find('\n');
    if (line_.size() < kMaxLineBytes) line_ += bytes.substr(0, end);
    if (end == std::string_view::npos) return absl::OkStatus();
    ABX_RETURN_IF_ERROR(EndLine());
    bytes.remove_prefix(end + 1);
  }
}

absl::Status Transcript::EndLine() {
  for (const Claim& claim : read_(Json::Parse(std::exchange(line_, {})).value_or(Json()))) {
    ABX_RETURN_IF_ERROR(on_claim_(claim));
  }
  return absl::OkStatus();
}

}  // namespace agentbox
