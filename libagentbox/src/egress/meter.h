#pragma once

// Reads token usage off the wire, in four dialects: OpenAI's Responses and Chat Completions,
// Anthropic's Messages, and Gemini's.

#include <optional>
#include <string>
#include <string_view>

#include "agentbox/egress.h"
#include "base/json.h"

namespace agentbox {

// Whether a POST to `path` spends tokens.
bool IsModelCall(std::string_view path);

// Follows one call, whose reply is JSON or server-sent events.
class Meter {
 public:
  // A Chat Completions stream has its usage only on request, so that is added to `body`.
  Meter(std::string_view path, std::string& body);

  // An empty piece is the end of the reply.
  void Feed(std::string_view piece);
  // Whether the reply has given its last figures.
  bool settled() const { return settled_; }
  // Whether it has given neither figures nor an error.
  bool silent() const { return !seen_.input && !seen_.output && !failed_; }
  // What has been added since the last call.
  std::optional<ModelCall> Take();

 private:
  void Read(const Json& event);

  std::string model_;
  std::string held_;
  std::optional<bool> whole_;  // One JSON text, as opposed to events.
  Json counts_;
  Usage seen_;
  Usage taken_;
  bool settled_ = false;
  bool failed_ = false;
};

}  // namespace agentbox
