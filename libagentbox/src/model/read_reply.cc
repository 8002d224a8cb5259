// Putting a reply together from its events. That comes before redaction, since a secret may arrive
// in pieces.

#include "model/dialect.h"
#include "model/message.h"
#include "model/reply_events.h"

namespace agentbox {
namespace {

// A block whose members arrive as pieces of text.
struct Growing {
  Json Whole() const {
    Json whole = start;
    for (const auto& [name, text] : pieces) whole.Set(name, Cat(start[name].str(), text));
    return whole;
  }
  void Add(const char* name, const Json& piece) {
    if (!piece.str().empty()) pieces[name] += piece.str();
  }

  Json start = Json::Object();
  std::map<std::string, std::string> pieces = {};
};

// It goes by the events' own shapes, so a server may answer in another dialect than it was asked
// in.
class Assembler {
 public:
  void NoteDone() { reply_.whole = true; }
  void Read(const Json& event) {
    const std::string_view type = event["type"].str();
    if (event["choices"].is_array()) return ReadChoice(event);
    if (event["candidates"].is_array()) return ReadCandidate(event);
    if (type.starts_with("response.") || event["output"].is_array()) return ReadResponse(event);
    ReadMessage(event);
  }

  ModelReply Finish() {
    ModelMessage& message = reply_.message;
    for (const auto& entry : blocks_) {
      if (!reply_.whole && !Has(ended_blocks_, entry.first)) continue;
      Json block = entry.second.Whole();
      if (const auto input = entry.second.pieces.find("input"); input != entry.second.pieces.end())
        block.Set("input", Json::Parse(input->second).value_or(Json(input->second)));
      ReadMessagesBlock(block, message);
    }
    for (const Json& item : items_) ReadResponsesItem(item, message);
    Json said = said_.Whole();
    Json::Array calls;
    for (const Growing& each : calls_) {
      const Json call = each.Whole();
      calls.push_back(Json::Object({{"id", call["id"]}, {"function", call}}));
    }
    if (message.parts.empty() && reply_.whole)
      ReadChatMessage(said.Set("tool_calls", calls), message);
    return std::move(reply_);
  }

 private:
  void End(const Json& why) {
    if (why.str().empty()) return;
    reply_.stop = why.bytes();
    reply_.whole = true;
  }

  void ReadMessage(const Json& event) {
    const std::string_view type = event["type"].str();
    const uint64_t index = event["index"].count().value_or(0);
    const Json& delta = event["delta"];
    if (type == "message_start") reply_.id = event["message"]["id"].bytes();
    if (type == "content_block_start") blocks_[index].start = event["content_block"];
    if (type == "content_block_stop") ended_blocks_.push_back(index);
    if (type == "message_delta") End(delta["stop_reason"]);
    if (type == "message_stop") reply_.whole = true;
    if (type == "content_block_delta") {
      for (const char* name : {"text", "thinking"}) blocks_[index].Add(name, delta[name]);
      blocks_[index].Add("input", delta["partial_json"]);
    }
    if (!event["content"].is_array()) return;
    for (const Json& block : event["content"].items()) ReadMessagesBlock(block, reply_.message);
    reply_.id = event["id"].bytes();
    reply_.whole = true;
    End(event["stop_reason"]);
  }

  void ReadResponse(const Json& event) {
    const std::string_view type = event["type"].str();
    if (type == "response.output_item.done") items_.push_back(event["item"]);
    const bool alone = event["output"].is_array();
    if (!alone && type != "response.completed" && type != "response.incomplete") return;
    const Json& response = alone ? event : event["response"];
    if (items_.empty()) items_ = response["output"].items();
    reply_.id = response["id"].bytes();
    reply_.stop = response["status"].bytes();
    reply_.whole = !response["error"].is_object();
  }

  void ReadChoice(const Json& event) {
    if (!event["id"].str().empty()) reply_.id = event["id"].bytes();
    for (const Json& choice : event["choices"].items()) {
      if (choice["index"].count().value_or(0) != 0) continue;
      End(choice["finish_reason"]);
      if (choice["message"].is_object()) {
        ReadChatMessage(choice["message"], reply_.message);
        reply_.whole = true;
      }
      const Json& delta = choice["delta"];
      said_.Add("content", choice["text"]);
      for (const char* name : {"content", "reasoning_content", "reasoning"})
        said_.Add(name, delta[name]);
      for (const Json& piece : delta["tool_calls"].items()) {
        // Some servers give each call the same index, or none.
        const std::string_view id = piece["id"].str();
        const auto [latest, is_new] =
            places_.try_emplace(piece["index"].count().value_or(0), calls_.size());
        if (is_new || (!id.empty() && id != calls_[latest->second].start["id"].str())) {
          latest->second = calls_.size();
          calls_.emplace_back();
        }
        Growing& call = calls_[latest->second];
        if (!id.empty()) call.start.Set("id", piece["id"]);
        if (const Json& name = piece["function"]["name"]; !name.str().empty())
          call.start.Set("name", name);
        call.Add("arguments", piece["function"]["arguments"]);
      }
    }
  }

  void ReadCandidate(const Json& event) {
    if (event["candidates"].items().empty()) return;
    const Json& candidate = event["candidates"].items()[0];
    reply_.id = event["responseId"].bytes();
    End(candidate["finishReason"]);
    std::vector<MessagePart>& parts = reply_.message.parts;
    for (const Json& part : candidate["content"]["parts"].items()) {
      const size_t before = parts.size();
      ReadGeminiPart(part, reply_.message);
      if (before == 0 || parts.size() == before || !part["text"].is_string() ||
          parts[before - 1].kind != parts.back().kind)
        continue;
      parts[before - 1].text += parts.back().text;
      parts.pop_back();
    }
  }

  ModelReply reply_;
  std::map<uint64_t, Growing> blocks_;  // These two are of Messages.
  std::vector<uint64_t> ended_blocks_;
  Json::Array items_;  // Of Responses.
  Growing said_;       // These three are of Chat Completions.
  std::vector<Growing> calls_;
  std::map<uint64_t, size_t> places_;  // In that, by a call's index.
};

}  // namespace

ModelReply ModelReply::Read(std::string_view path, std::string_view body) {
  Assembler assembler;
  Dialect::Reading reading;

  const auto read = [&](std::string_view json) {
    if (Trim(json) == "[DONE]") assembler.NoteDone();
    Dialect::ReadUsage(json, reading);
    const Json event = Json::ParseOrNull(json);
    assembler.Read(event);
    for (const Json& item : event.items()) assembler.Read(item);
  };
  ReplyEvents events(path);
  events.Feed(body, read);
  events.Feed("", read);
  ModelReply reply = assembler.Finish();
  reply.whole = reply.whole && !reading.failed && !events.failed();
  reply.usage = reading.usage;
  return reply;
}

}  // namespace agentbox
