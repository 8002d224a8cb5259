#include "agent/transcript.h"

namespace agentbox {
namespace {

// A longer line is a tool's output, which holds nothing that is read here.
constexpr size_t kMaxLineBytes = size_t{4} << 20;

}  // namespace

absl::Status Transcript::Feed(std::string_view bytes) {
  if (bytes.empty()) {
    ABX_TRY(EndLine());
    return EndMessage();
  }
  while (true) {
    const size_t end = bytes.find('\n');
    if (line_.size() < kMaxLineBytes) line_ += bytes.substr(0, end);
    if (end == std::string_view::npos) return absl::OkStatus();
    ABX_TRY(EndLine());
    bytes.remove_prefix(end + 1);
  }
}

absl::Status Transcript::EndMessage() {
  return message_.empty() ? absl::OkStatus() : on_claim_({.text = std::exchange(message_, {})});
}

absl::Status Transcript::EndLine() {
  const std::string line = std::exchange(line_, {});
  if (Trim(line).empty()) return absl::OkStatus();
  std::optional<std::vector<Claim>> claims = read_(Json::ParseOrNull(line));
  if (!claims) claims = {{{Claim::Kind::kRaw, line}}};
  for (const Claim& claim : *claims) {
    const bool piece = claim.kind == Claim::Kind::kPiece;
    if (piece) message_ += claim.text;
    if (!piece || message_.size() > kMaxLineBytes) ABX_TRY(EndMessage());
    if (!piece) ABX_TRY(on_claim_(claim));
  }
  return absl::OkStatus();
}

}  // namespace agentbox
