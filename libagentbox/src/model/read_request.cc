// A request of any dialect as messages.

#include "model/dialect.h"
#include "model/message.h"

namespace agentbox {
namespace {

constexpr size_t kMaxModelNameBytes = 256;

std::string RoleOf(std::string_view word) {
  if (word == "developer" || word == "system") return "system";
  if (word == "model" || word == "assistant") return "assistant";
  return word == "tool" || word == "function" ? "tool" : "user";
}

void OfferTools(const Json& tools, ModelRequest& request) {
  if (tools.items().empty()) return;
  request.offers_tools = true;
  request.preamble.push_back({"tools", {{.kind = MessagePart::Kind::kOther, .input = tools}}});
}

void ReadMessagesRequest(const Json& body, ModelRequest& request) {
  const auto blocks = [](const Json& content) {
    return content.is_string() ? Json::Array{content} : content.items();
  };
  // Each on its own, since one of them may change with every call.
  for (const Json& block : blocks(body["system"]))
    ReadMessagesBlock(block, request.preamble.emplace_back(ModelMessage{"system"}));
  for (const Json& said : body["messages"].items()) {
    ModelMessage& message = request.messages.emplace_back(ModelMessage{RoleOf(said["role"].str())});
    for (const Json& block : blocks(said["content"])) ReadMessagesBlock(block, message);
  }
}

void ReadResponsesRequest(const Json& body, ModelRequest& request) {
  if (body["instructions"].is_string())
    request.preamble.push_back({"system", {{.text = body["instructions"].bytes()}}});
  if (body["input"].is_string())
    request.messages.push_back({"user", {{.text = body["input"].bytes()}}});
  request.after_reply = body["previous_response_id"].bytes();
  for (const Json& item : body["input"].items()) {
    const std::string_view type = item["type"].str();
    request.compacts = request.compacts || type == "compaction_trigger";
    if (type == "additional_tools") {
      OfferTools(item["tools"], request);
      continue;
    }
    std::string role = type.ends_with("_output") ? "tool" : "assistant";
    // The last is how Codex passes on what one of its agents says to another.
    if (item["role"].is_string() || type.starts_with("compaction") || type == "agent_message")
      role = RoleOf(item["role"].str());
    // One reply is several items.
    if (role != "assistant" || request.messages.empty() || request.messages.back().role != role)
      request.messages.push_back({role});
    ReadResponsesItem(item, request.messages.back());
  }
}

void ReadChatRequest(const Json& body, ModelRequest& request) {
  if (body["prompt"].is_string())
    request.messages.push_back({"user", {{.text = body["prompt"].bytes()}}});
  for (const Json& said : body["messages"].items())
    ReadChatMessage(said, request.messages.emplace_back(ModelMessage{RoleOf(said["role"].str())}));
}

void ReadGeminiRequest(const Json& body, ModelRequest& request) {
  for (const char* name : {"systemInstruction", "system_instruction"}) {
    for (const Json& part : body[name]["parts"].items())
      ReadGeminiPart(part, request.preamble.emplace_back(ModelMessage{"system"}));
  }
  for (const Json& said : body["contents"].items()) {
    ModelMessage& message = request.messages.emplace_back(ModelMessage{RoleOf(said["role"].str())});
    for (const Json& part : said["parts"].items()) ReadGeminiPart(part, message);
  }
}

}  // namespace

std::optional<ModelRequest> ModelRequest::Read(std::string_view path, std::string_view body) {
  const Dialect* dialect = Dialect::OfCall(path);
  if (dialect == nullptr) return std::nullopt;
  const Json json = Json::ParseOrNull(body);
  ModelRequest request{.model = dialect->ModelOf(path, json).substr(0, kMaxModelNameBytes),
                       .streams = json["stream"].is_true() || path.ends_with(kBedrockStream) ||
                                  path.ends_with(":streamGenerateContent"),
                       .compacts = path.ends_with("/compact")};
  OfferTools(json["tools"], request);
  const std::string_view api = dialect->api();
  if (api == "messages") ReadMessagesRequest(json, request);
  if (api == "responses") ReadResponsesRequest(json, request);
  if (api == "chat") ReadChatRequest(json, request);
  if (api == "gemini") ReadGeminiRequest(json, request);
  if (request.messages.empty()) return std::nullopt;
  for (ModelMessage& message : request.messages) {
    for (MessagePart& part : message.parts) part.wire = {};
  }
  const auto first = std::ranges::find_if(
      request.messages, [](const ModelMessage& message) { return message.role != "system"; });
  std::move(request.messages.begin(), first, std::back_inserter(request.preamble));
  request.messages.erase(request.messages.begin(), first);
  return request;
}

}  // namespace agentbox
