#pragma once

#include "agentbox/egress.h"
#include "model/dialect.h"

namespace agentbox {

// Reads one call's token usage off the wire. The reply is JSON or server-sent events.
class Meter {
 public:
  // `body` is changed if the reply would otherwise not give its usage.
  Meter(const Dialect& dialect, std::string_view path, std::string& body);

  // An empty piece is the end of the reply.
  void Feed(std::string_view piece);
  // Whether the reply has given its last figures.
  bool settled() const { return seen_.settled; }
  // Whether it has given neither figures nor an error.
  bool silent() const { return !seen_.usage.input && !seen_.usage.output && !seen_.failed; }
  // What has been added since the last call.
  std::optional<ModelCall> Take();

 private:
  std::string model_;
  std::string held_;
  std::optional<bool> whole_;  // One JSON text, as opposed to events.
  Dialect::Reading seen_;
  Usage taken_;
};

}  // namespace agentbox
