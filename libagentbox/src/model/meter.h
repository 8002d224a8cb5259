#pragma once

#include "agentbox/egress.h"
#include "model/dialect.h"
#include "model/reply_events.h"
#include "model/tool_uses.h"

namespace agentbox {

// Reads one call's token usage off the wire.
class Meter {
 public:
  // `body` is changed if the reply would otherwise not give its usage.
  Meter(const Dialect& dialect, std::string_view path, std::string& body);

  // An empty piece is the end of the reply.
  void Feed(std::string_view piece);
  // Whether the reply has given its last figures.
  bool settled() const { return seen_.settled; }
  bool failed() const { return seen_.failed; }
  // Whether it has given neither figures nor an error.
  bool silent() const { return !seen_.usage.input && !seen_.usage.output && !seen_.failed; }
  // What has been added since the last call.
  std::optional<ModelCall> Take();
  // For a reply that was cut off before it had settled: what Take has not given, at a guess.
  ModelCall Guess() const;
  ToolUseReader& tool_uses() { return tool_uses_; }

 private:
  std::string model_;
  ReplyEvents events_;
  size_t request_bytes_;
  size_t reply_bytes_ = 0;
  ToolUseReader tool_uses_;
  Dialect::Reading seen_;
  Usage taken_;
};

}  // namespace agentbox
