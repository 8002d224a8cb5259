#include "model/tool_uses.h"

namespace agentbox {
namespace {

constexpr size_t kMaxDetailBytes = size_t{64} << 10;
// Most events have none of these, and need not be parsed.
constexpr std::array kUseMarks = {"_call\"", "_tool_use\"", "groundingMetadata",
                                  "urlContextMetadata", "url_citation"};
constexpr std::array kHostedCalls = {"web_search", "file_search", "mcp", "code_interpreter",
                                     "image_generation"};

}  // namespace

void ToolUseReader::Read(std::string_view json) {
  if (!open_ &&
      std::ranges::none_of(kUseMarks, [json](const char* mark) { return Contains(json, mark); }))
    return;
  const Json event = Json::ParseOrNull(json);
  ReadEvent(event);
  for (const Json& item : event.items()) ReadEvent(item);
}

void ToolUseReader::AddOnce(const char* tool, const Json& detail) {
  if (seen_.insert(detail.bytes()).second)
    found_.push_back({.tool = tool, .detail = detail.bytes()});
}

void ToolUseReader::ReadPart(const Json& part) {
  const std::string_view type = part["type"].str();
  const std::string input = part["input"].members().empty() ? "" : part["input"].Canonical();
  if (type == "server_tool_use") found_.push_back({.tool = part["name"].bytes(), .detail = input});
  if (type == "mcp_tool_use")
    found_.push_back(
        {.tool = "mcp",
         .detail = Cat(part["server_name"].str(), ' ', part["name"].str(), ' ', input)});
  for (const char* tool : kHostedCalls) {
    if (type != Cat(tool, "_call")) continue;
    Strings said;
    for (const char* name : {"server_label", "name", "arguments", "action", "queries", "code"}) {
      if (!part[name].is_null())
        said.push_back(part[name].is_string() ? part[name].bytes() : part[name].Canonical());
    }
    found_.push_back({.tool = tool, .detail = Join(said, " ")});
  }
}

void ToolUseReader::ReadEvent(const Json& event) {
  const std::string_view type = event["type"].str();
  if (type == "response.output_item.done") ReadPart(event["item"]);
  for (const char* whole : {"output", "content"}) {
    for (const Json& part : event[whole].items()) ReadPart(part);
  }
  if (const size_t before = found_.size(); type == "content_block_start") {
    ReadPart(event["content_block"]);
    if (found_.size() > before) open_ = found_.back();
    found_.resize(before);
  }
  if (open_ && open_->detail.size() < kMaxDetailBytes)
    open_->detail += event["delta"]["partial_json"].str();
  if (open_ && type == "content_block_stop") {
    found_.push_back(*open_);
    open_.reset();
  }
  for (const Json& candidate : event["candidates"].items()) {
    for (const Json& query : candidate["groundingMetadata"]["webSearchQueries"].items())
      AddOnce("web_search", query);
    for (const Json& page : candidate["urlContextMetadata"]["urlMetadata"].items())
      AddOnce("web_fetch", page["retrievedUrl"]);
  }
  for (const Json& choice : event["choices"].items()) {
    for (const Json& note :
         choice[choice["delta"].is_object() ? "delta" : "message"]["annotations"].items()) {
      if (note["type"].str() == "url_citation") AddOnce("web_search", note["url_citation"]["url"]);
    }
  }
}

std::vector<ProviderToolUse> ToolUseReader::Take(bool ended) {
  if (ended && open_) {
    found_.push_back(*open_);
    open_.reset();
  }
  return std::exchange(found_, {});
}

}  // namespace agentbox
