#include "agent/transcript.h"

namespace agentbox {
namespace {

// A longer line is a tool's output, which holds nothing that is read here.
constexpr size_t kMaxLineBytes = size_t{4} << 20;

// How agents say that a tool's process could not be made, as opposed to what that process said.
bool SaysUnstarted(std::string_view text) {
  constexpr std::array kMarks = {"failed to spawn", "failed to create unified exec process",
                                 "no suitable shell", "posix_spawn", "execvp(3) failed"};
  const std::string start = Lower(text.substr(0, 300));
  const auto has = [&start](const char* mark) { return Contains(start, mark); };
  return std::ranges::any_of(kMarks, has) || start.starts_with("bwrap: ") ||
         (has("spawn ") && (has(" enoent") || has(" eacces")));
}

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

void Transcript::NoteTool(const Claim& claim) {
  using enum Claim::Kind;
  const bool is_result = claim.kind == kResult;
  const bool ran = claim.exit_status && !claim.text.starts_with("bwrap: ");
  if ((is_result || claim.kind == kNotice) && !ran && SaysUnstarted(claim.text)) {
    if (complaint_.empty()) complaint_ = claim.text;
  } else if (is_result || claim.done) {
    worked_ = true;
  }
}

absl::Status Transcript::EndLine() {
  const std::string line = std::exchange(line_, {});
  if (Trim(line).empty()) return absl::OkStatus();
  std::optional<std::vector<Claim>> claims = read_(Json::ParseOrNull(line));
  if (!claims) claims = {{{Claim::Kind::kRaw, line}}};
  for (Claim& claim : *claims) {
    if (std::optional<double>& cost = claim.usage.cost_usd; cost && claim.cost_is_total)
      cost = std::max(*cost - std::exchange(cost_, std::max(cost_, *cost)), 0.0);
    NoteTool(claim);
    const bool piece = claim.kind == Claim::Kind::kPiece;
    if (piece) message_ += claim.text;
    if (!piece || message_.size() > kMaxLineBytes) ABX_TRY(EndMessage());
    if (!piece) ABX_TRY(on_claim_(claim));
  }
  return absl::OkStatus();
}

}  // namespace agentbox
