#pragma once

#include "agentbox/usage.h"
#include "base/json.h"

namespace agentbox {

// One thing that an agent says it did.
struct Claim {
  enum class Kind : uint8_t {
    kMessage,
    kCommand,
    kTool,
    kResult,  // Of a command or a tool.
    kNotice,
    kFailure,
    kRaw,  // A line that is not understood.
    kUsage,
    kPiece,  // Part of a message. Transcript joins them.
  };

  Kind kind = Kind::kMessage;
  std::string text = {};
  Usage usage = {};
  std::optional<uint64_t> exit_status = {};
  bool failed = false;         // For a result that gives no exit status.
  bool done = false;           // For a tool that has had its effect, and has no result.
  bool cost_is_total = false;  // It counts the earlier ones in. Transcript takes them off.
};

// Reads the JSON lines that an agent prints.
class Transcript {
 public:
  using OnClaim = std::function<absl::Status(const Claim&)>;
  // Nothing for an event that it does not know.
  using Reader = std::optional<std::vector<Claim>> (*)(const Json&);

  // The reader of one agent's events; null for plain text.
  static Reader ReaderFor(std::string_view format);

  Transcript(Reader read, OnClaim on_claim) : read_(read), on_claim_(std::move(on_claim)) {}

  // For a conversation that has cost something already.
  void StartCostAt(double cost) { cost_ = cost; }
  // An empty piece is the end of the output.
  absl::Status Feed(std::string_view bytes);
  // If the agent could start none of its tools, its first complaint of that; otherwise empty. It
  // still exits with 0 then.
  std::string unstarted() const { return worked_ ? "" : complaint_; }

 private:
  absl::Status EndLine();
  absl::Status EndMessage();
  void NoteTool(const Claim& claim);

  Reader read_;
  OnClaim on_claim_;
  std::string line_;
  std::string message_;
  double cost_ = 0;
  bool worked_ = false;
  std::string complaint_;
};

}  // namespace agentbox
