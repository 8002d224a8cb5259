#include "model/message.h"

#include "base/crypto.h"

namespace agentbox {
namespace {

using PartKind = MessagePart::Kind;

// Leaves room for what a stored message wraps it in.
constexpr int kMaxInputDepth = 100;
constexpr size_t kMaxKeptBlockBytes = size_t{64} << 10;

// What only the provider can read is of no use later, and could hold anything.
Json WithoutSealed(Json block) {
  for (const char* name : {"signature", "encrypted_content", "thoughtSignature", "data"}) {
    if (block[name].is_string()) block.Set(name, "recorded");
  }
  return block;
}

Json Except(const Json& block, std::initializer_list<std::string_view> names) {
  Json rest = Json::Object();
  for (const auto& [name, value] : block.members()) {
    if (!Has(names, name)) rest.Set(name, value);
  }
  return WithoutSealed(std::move(rest));
}

// A picture or a file is only named, since redaction cannot see into it.
MessagePart OtherPart(std::string_view type, const Json& block, bool from_model) {
  const std::string whole = block.Canonical();
  MessagePart part{.kind = PartKind::kOther, .name = Cat(type)};
  if (from_model && whole.size() <= kMaxKeptBlockBytes && !Contains(Lower(type), "image") &&
      type != "inlineData") {
    part.wire = WithoutSealed(block);
  } else {
    part.text = "sha256:" + Sha256Hex(whole);
  }
  return part;
}

std::string FlatText(const Json& content) {
  if (content.is_string()) return content.bytes();
  if (content.is_object()) return content.Canonical();
  Strings texts;
  for (const Json& part : content.items())
    texts.push_back(part["text"].is_string() ? part["text"].bytes()
                                             : Cat('[', part["type"].str(), ']'));
  return Join(texts, "\n");
}

Json ArgumentsIn(const Json& arguments) {
  if (!arguments.is_string()) return arguments;
  const Json parsed = Json::ParseOrNull(arguments.str(), kMaxInputDepth);
  return parsed.is_object() ? parsed : arguments;
}

// OpenAI's two dialects have text, or a list of parts.
void ReadOpenAiContent(const Json& content, const Json& wire, ModelMessage& message) {
  if (!content.str().empty()) message.parts.push_back({.text = content.bytes(), .wire = wire});
  for (const Json& part : content.items()) {
    const Json& text = part[part["refusal"].is_string() ? "refusal" : "text"];
    message.parts.push_back(text.is_string() ? MessagePart{.text = text.bytes(), .wire = wire}
                                             : OtherPart(part["type"].str(), part, false));
  }
}

}  // namespace

std::string ModelMessage::Text(MessagePart::Kind kind) const {
  std::string text;
  for (const MessagePart& part : parts) {
    if (part.kind == kind && !part.text.empty())
      Append(text, text.empty() ? "" : "\n\n", part.text);
  }
  return text;
}

void ReadMessagesBlock(const Json& block, ModelMessage& message) {
  const std::string_view type = block["type"].str();
  MessagePart& part = message.parts.emplace_back();
  if (block.is_string() || type == "text") {
    part.text = (block.is_string() ? block : block["text"]).bytes();
  } else if (type == "thinking") {
    part = {.kind = PartKind::kThought, .text = block["thinking"].bytes()};
  } else if (type == "tool_use") {
    part = {PartKind::kCall, "", block["id"].bytes(), block["name"].bytes(),
            ArgumentsIn(block["input"])};
  } else if (type == "tool_result") {
    part = {.kind = PartKind::kResult,
            .text = FlatText(block["content"]),
            .id = block["tool_use_id"].bytes(),
            .failed = block["is_error"].is_true()};
  } else {
    part = OtherPart(type, block.Without("cache_control"), message.role == "assistant");
  }
}

void ReadResponsesItem(const Json& item, ModelMessage& message) {
  const std::string_view type = item["type"].str();
  if (type == "message" || type == "agent_message" || type.empty())
    return ReadOpenAiContent(item["content"], Except(item, {"content"}), message);
  MessagePart& part = message.parts.emplace_back();
  if (type == "reasoning") {
    part = {.kind = PartKind::kThought,
            .text = FlatText(item[item["summary"].items().empty() ? "content" : "summary"]),
            .wire = Except(item, {"summary", "content"})};
  } else if (item["call_id"].is_string() && type.ends_with("_output")) {
    part = {PartKind::kResult, FlatText(item["output"]), item["call_id"].bytes()};
  } else if (item["call_id"].is_string()) {
    part = {PartKind::kCall, "", item["call_id"].bytes(),
            item["name"].is_string() ? item["name"].bytes() : Cat(type)};
    part.wire = Except(item, {"call_id", "name"});
    for (const char* name : {"arguments", "input", "action", "operation"}) {
      if (item[name].is_null() || !part.input.is_null()) continue;
      part.input = type == "function_call" ? ArgumentsIn(item[name]) : item[name];
      // The null marks the place of the input.
      part.wire.Set(name, {});
    }
  } else {
    part = OtherPart(type, item, message.role == "assistant");
  }
}

void ReadChatMessage(const Json& said, ModelMessage& message) {
  if (message.role == "tool") {
    message.parts.push_back(
        {PartKind::kResult, FlatText(said["content"]), said["tool_call_id"].bytes()});
    return;
  }
  for (const char* name : {"reasoning_content", "reasoning"}) {
    if (!said[name].str().empty() && message.parts.empty())
      message.parts.push_back({PartKind::kThought, said[name].bytes()});
  }
  ReadOpenAiContent(said["content"], {}, message);
  for (const Json& call : said["tool_calls"].items()) {
    message.parts.push_back({PartKind::kCall, "", call["id"].bytes(),
                             call["function"]["name"].bytes(),
                             ArgumentsIn(call["function"]["arguments"])});
  }
}

void ReadGeminiPart(const Json& part, ModelMessage& message) {
  if (const Json& call = part["functionCall"]; call.is_object()) {
    message.parts.push_back(
        {PartKind::kCall, "", call["id"].bytes(), call["name"].bytes(), call["args"]});
  } else if (const Json& result = part["functionResponse"]; result.is_object()) {
    const Json& response = result["response"];
    const bool failed = !response["error"].is_null();
    const Json& text = response[failed ? "error" : "output"];
    message.parts.push_back({PartKind::kResult,
                             text.is_string() ? text.bytes() : FlatText(response),
                             result["id"].bytes(),
                             result["name"].bytes(),
                             {},
                             failed});
  } else if (part["text"].is_string()) {
    if (part["text"].str().empty()) return;
    message.parts.push_back(
        {part["thought"].is_true() ? PartKind::kThought : PartKind::kText, part["text"].bytes()});
  } else if (!part.members().empty()) {
    message.parts.push_back(OtherPart(part.members()[0].first, part, message.role == "assistant"));
  }
}

}  // namespace agentbox
