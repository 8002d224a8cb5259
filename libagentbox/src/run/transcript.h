#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <absl/status/status.h>

#include "agentbox/result.h"
#include "base/json.h"

namespace agentbox {

// One thing that an agent says it did.
struct Claim {
  enum class Kind : uint8_t { kMessage, kCommand, kTool, kNotice, kFailure, kUsage };

  Kind kind = Kind::kMessage;
  std::string text = {};
  Usage usage = {};
};

// Reads the JSON lines that an agent prints. Lines that it does not know are passed over.
class Transcript {
 public:
  using OnClaim = std::function<absl::Status(const Claim&)>;

  // `format` is "codex" or "claude".
  Transcript(std::string_view format, OnClaim on_claim);

  // An empty piece is the end of the output.
  absl::Status Feed(std::string_view bytes);

 private:
  absl::Status EndLine();

  std::vector<Claim> (*read_)(const Json&);
  OnClaim on_claim_;
  std::string line_;
};

}  // namespace agentbox
