// A recorded reply in the dialect of a request, for playback.

#include "model/dialect.h"
#include "model/message.h"

namespace agentbox {
namespace {

using enum MessagePart::Kind;

// The reply as one value, and as the events of a stream.
struct ReplyForms {
  Json whole;
  Json::Array events = {};
};

std::string ArgumentsText(const Json& input) {
  return input.is_string() ? input.bytes() : input.Canonical();
}

Json Typed(std::string_view type, std::initializer_list<Json::Member> members = {}) {
  return Json::Object(members).Set("type", type);
}

ReplyForms AsMessages(const ModelRequest& request, const ModelReply& reply) {
  const Json usage = Json::Object({{"input_tokens", reply.usage.input.value_or(0)},
                                   {"output_tokens", reply.usage.output.value_or(0)}});
  Json message = Typed("message", {{"id", reply.id},
                                   {"role", "assistant"},
                                   {"model", request.model},
                                   {"content", Json::Array()},
                                   {"stop_reason", {}},
                                   {"stop_sequence", {}},
                                   {"usage", usage}});
  Json::Array events = {Typed("message_start", {{"message", message}})};
  Json::Array blocks;
  for (const MessagePart& part : reply.message.parts) {
    Json block = part.wire;
    Json start = part.wire;
    Json delta;
    if (part.kind == kCall) {
      start = Typed("tool_use", {{"id", part.id}, {"name", part.name}, {"input", Json::Object()}});
      block = Json(start).Set("input", part.input);
      delta = Typed("input_json_delta", {{"partial_json", ArgumentsText(part.input)}});
    } else if (part.kind != kOther) {
      const char* type = part.kind == kThought ? "thinking" : "text";
      start = Typed(type, {{type, ""}});
      if (part.kind == kThought) start.Set("signature", "recorded");
      block = Json(start).Set(type, part.text);
      delta = Typed(Cat(type, "_delta"), {{type, part.text}});
    }
    if (block.is_null()) continue;
    const size_t index = blocks.size();
    events.push_back(Typed("content_block_start", {{"index", index}, {"content_block", start}}));
    if (!delta.is_null())
      events.push_back(Typed("content_block_delta", {{"index", index}, {"delta", delta}}));
    events.push_back(Typed("content_block_stop", {{"index", index}}));
    blocks.push_back(std::move(block));
  }
  const std::string stop =
      reply.stop.empty() && reply.message.Holds(kCall) ? "tool_use" : reply.stop;
  const Json ending = Json::Object({{"stop_reason", OrNull(stop)}, {"stop_sequence", {}}});
  Extend(events,
         {Typed("message_delta", {{"delta", ending}, {"usage", usage}}), Typed("message_stop")});
  return {message.Set("content", blocks).Set("stop_reason", OrNull(stop)), events};
}

Json ResponsesItem(const MessagePart& part) {
  Json item = part.wire;
  if (part.kind == kText) {
    const Json text = Typed("output_text", {{"text", part.text}, {"annotations", Json::Array()}});
    item.Set("type", "message").Set("role", "assistant").Set("content", Json::Array{text});
  } else if (part.kind == kThought) {
    item.Set("type", "reasoning").Set("summary", Json::Array());
    if (!part.text.empty())
      item.Set("summary", Json::Array{Typed("summary_text", {{"text", part.text}})});
  } else if (part.kind == kCall) {
    item.Set("call_id", part.id);
    if (part.name != item["type"].str()) item.Set("name", part.name);
    for (const char* name : {"arguments", "input", "action", "operation"}) {
      if (item.Find(name) != nullptr && item[name].is_null())
        item.Set(name,
                 item["type"].str() == "function_call" ? ArgumentsText(part.input) : part.input);
    }
  }
  return item;
}

ReplyForms AsResponses(const ModelRequest& request, const ModelReply& reply) {
  Json response = Json::Object({{"id", reply.id},
                                {"object", "response"},
                                {"created_at", 1},
                                {"model", request.model},
                                {"status", "in_progress"},
                                {"parallel_tool_calls", true},
                                {"tool_choice", "auto"},
                                {"tools", Json::Array()},
                                {"output", Json::Array()}});
  Json::Array events = {Typed("response.created", {{"response", response}})};
  Json::Array items;
  for (const MessagePart& part : reply.message.parts) {
    const Json item = ResponsesItem(part);
    if (item.is_null()) continue;
    const auto add = [&](std::string_view type, std::initializer_list<Json::Member> members) {
      events.push_back(Typed(type, members).Set("output_index", items.size()));
    };
    Json start = item;
    if (part.kind == kText) start.Set("content", Json::Array());
    if (item["arguments"].is_string()) start.Set("arguments", "");
    add("response.output_item.added", {{"item", start}});
    if (part.kind == kText) {
      const Json empty = Json(item["content"].items()[0]).Set("text", "");
      add("response.content_part.added",
          {{"item_id", item["id"]}, {"content_index", 0}, {"part", empty}});
      add("response.output_text.delta", {{"item_id", item["id"]},
                                         {"content_index", 0},
                                         {"delta", part.text},
                                         {"logprobs", Json::Array()}});
    } else if (item["type"].str() == "function_call") {
      add("response.function_call_arguments.delta",
          {{"item_id", item["id"]}, {"delta", item["arguments"]}});
    }
    add("response.output_item.done", {{"item", item}});
    items.push_back(item);
  }
  const uint64_t input = reply.usage.input.value_or(0);
  const uint64_t output = reply.usage.output.value_or(0);
  const Json usage =
      Json::Object({{"input_tokens", input},
                    {"input_tokens_details", Json::Object({{"cached_tokens", 0}})},
                    {"output_tokens", output},
                    {"output_tokens_details", Json::Object({{"reasoning_tokens", 0}})},
                    {"total_tokens", input + output}});
  response.Set("status", "completed").Set("output", items).Set("usage", usage);
  events.push_back(Typed("response.completed", {{"response", response}}));
  for (size_t number = 0; Json & event : events) event.Set("sequence_number", number++);
  return {response, events};
}

ReplyForms AsChat(const ModelRequest& request, const ModelReply& reply) {
  Json said = Json::Object({{"role", "assistant"}, {"content", OrNull(reply.message.Text())}});
  if (reply.message.Holds(kThought)) said.Set("reasoning_content", reply.message.Text(kThought));
  Json::Array calls;
  for (const MessagePart& part : reply.message.parts) {
    if (part.kind != kCall) continue;
    const Json function =
        Json::Object({{"name", part.name}, {"arguments", ArgumentsText(part.input)}});
    calls.push_back(
        Typed("function", {{"index", calls.size()}, {"id", part.id}, {"function", function}}));
  }
  if (!calls.empty()) said.Set("tool_calls", calls);
  const uint64_t input = reply.usage.input.value_or(0);
  const uint64_t output = reply.usage.output.value_or(0);
  const Json usage = Json::Object(
      {{"prompt_tokens", input}, {"completion_tokens", output}, {"total_tokens", input + output}});
  const auto wrap = [&](const char* object, const char* key, const Json& value, const Json& stop) {
    const Json choice = Json::Object({{"index", 0}, {key, value}, {"finish_reason", stop}});
    return Json::Object({{"id", reply.id},
                         {"object", object},
                         {"created", 1},
                         {"model", request.model},
                         {"choices", Json::Array{choice}}});
  };
  const Json stop = reply.stop.empty() ? "stop" : reply.stop;
  return {
      wrap("chat.completion", "message", said, stop).Set("usage", usage),
      {wrap("chat.completion.chunk", "delta", said, {}),
       wrap("chat.completion.chunk", "delta", Json::Object(), stop).Set("usage", usage), "[DONE]"}};
}

ReplyForms AsGemini(const ModelRequest& request, const ModelReply& reply) {
  Json::Array parts;
  for (const MessagePart& part : reply.message.parts) {
    Json written = part.kind == kOther ? part.wire : Json::Object({{"text", part.text}});
    if (part.kind == kThought) written.Set("thought", true);
    if (part.kind == kCall) {
      Json call = Json::Object({{"name", part.name}, {"args", part.input}});
      if (!part.id.empty()) call.Set("id", part.id);
      written = Json::Object({{"functionCall", call}});
    }
    if (!written.is_null()) parts.push_back(std::move(written));
  }
  const uint64_t input = reply.usage.input.value_or(0);
  const uint64_t output = reply.usage.output.value_or(0);
  const Json candidate =
      Json::Object({{"index", 0},
                    {"finishReason", reply.stop},
                    {"content", Json::Object({{"role", "model"}, {"parts", parts}})}});
  const Json usage = Json::Object({{"promptTokenCount", input},
                                   {"candidatesTokenCount", output},
                                   {"totalTokenCount", input + output}});
  const Json whole = Json::Object({{"candidates", Json::Array{candidate}},
                                   {"modelVersion", request.model},
                                   {"responseId", reply.id},
                                   {"usageMetadata", usage}});
  return {whole, {whole}};
}

}  // namespace

WireReply WriteReply(std::string_view path, const ModelRequest& request, const ModelReply& reply) {
  const Dialect* dialect = Dialect::OfCall(path);
  const std::string_view api = dialect == nullptr ? "chat" : dialect->api();
  auto write = AsChat;
  if (api == "messages") write = AsMessages;
  if (api == "responses") write = AsResponses;
  if (api == "gemini") write = AsGemini;
  const ReplyForms forms = write(request, reply);
  if (!request.streams) return {.body = forms.whole.Canonical()};
  WireReply stream{.content_type = "text/event-stream"};
  for (const Json& event : forms.events) {
    if (event["type"].is_string()) Append(stream.body, "event: ", event["type"].str(), '\n');
    Append(stream.body, "data: ", ArgumentsText(event), "\n\n");
  }
  return stream;
}

}  // namespace agentbox
