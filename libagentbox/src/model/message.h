#pragma once

// What is said in a call to a model, in one form for all dialects.

#include "agentbox/usage.h"
#include "base/json.h"

namespace agentbox {

struct MessagePart {
  enum class Kind : uint8_t { kText, kThought, kCall, kResult, kOther };

  Kind kind = Kind::kText;
  std::string text = {};
  std::string id = {};    // Of a call, or of the call that a result answers. Gemini may give none.
  std::string name = {};  // The tool's. For kOther, the type of the block.
  Json input = {};        // A call's: an object, or text for a tool that takes that.
  bool failed = false;
  // In a reply: the rest of the block in its dialect, for writing it again. It is the whole of one
  // of kOther.
  Json wire = {};
};

struct ModelMessage {
  bool Holds(MessagePart::Kind kind) const {
    return std::ranges::count(parts, kind, &MessagePart::kind) > 0;
  }
  // The texts of the parts of that kind, with a blank line between them.
  std::string Text(MessagePart::Kind kind = MessagePart::Kind::kText) const;

  std::string role;  // "system", "user", "assistant" or "tool"; or "tools" for those on offer.
  std::vector<MessagePart> parts = {};
};

struct ModelRequest {
  // Nothing unless `body` has the form of a request to a model at `path`.
  static std::optional<ModelRequest> Read(std::string_view path, std::string_view body);

  std::string model = {};
  std::vector<ModelMessage> preamble = {};  // The tools on offer, and the system's instructions.
  std::vector<ModelMessage> messages = {};
  bool offers_tools = false;
  bool streams = false;
  bool compacts = false;         // The API itself is asked for a summary.
  std::string after_reply = {};  // The id of a reply that the provider has kept, and goes on from.
};

struct ModelReply {
  // Of a stream that broke off, it has only the blocks that had ended.
  static ModelReply Read(std::string_view path, std::string_view body);

  ModelMessage message = {"assistant"};
  std::string id = {};
  std::string stop = {};  // Why it ended, in the dialect's word.
  bool whole = false;
  Usage usage = {};
};

struct WireReply {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body = {};
  std::optional<uint64_t> plays = {};  // The recorded call that it is the reply of.
};

// As the provider would have sent it for `request` at `path`.
WireReply WriteReply(std::string_view path, const ModelRequest& request, const ModelReply& reply);

// Each reads one unit of its dialect, in a request or a reply, and adds its parts to `message`.
void ReadMessagesBlock(const Json& block, ModelMessage& message);
void ReadResponsesItem(const Json& item, ModelMessage& message);
void ReadChatMessage(const Json& said, ModelMessage& message);
void ReadGeminiPart(const Json& part, ModelMessage& message);

}  // namespace agentbox
