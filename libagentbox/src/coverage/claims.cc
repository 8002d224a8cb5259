#include "coverage/claims.h"

#include "base/crypto.h"

namespace agentbox {
namespace {

// What git and its hooks add beneath a message: comments, and trailers such as Signed-off-by.
bool IsAddendum(std::string_view line) {
  const std::string_view key = line.substr(0, line.find(": "));
  return line.empty() || line.starts_with('#') || line.starts_with("(cherry picked from") ||
         (key != line && Contains(key, "-") && IsWord(key, "-"));
}

}  // namespace

std::optional<std::string_view> TrailerValue(std::string_view line, std::string_view key) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view written = Trim(line.substr(0, colon));
  if (written.size() != key.size() || Lower(written) != Lower(key)) return std::nullopt;
  return Trim(line.substr(colon + 1));
}

std::string SubjectDigest(std::string_view message) {
  return Sha256Hex(Trim(message.substr(0, message.find('\n')))).substr(0, 16);
}

Claims Claims::In(std::string_view message) {
  Claims claims;
  for (const std::string_view line : Split(Trim(message), '\n')) {
    const std::optional<std::string_view> whole = TrailerValue(line, kReceiptTrailer);
    const std::optional<std::string_view> receipt =
        whole ? whole : TrailerValue(line, kPartTrailer);
    const std::optional<std::string_view> run = TrailerValue(line, kRunTrailer);
    if (receipt) {
      std::string_view digest = *receipt;
      Consume(digest, "sha256:");
      claims.receipts[Lower(digest)] |= whole.has_value();
    }
    if (run) claims.runs.emplace_back(run->substr(0, run->find(':')));
    claims.owned = claims.owned || TrailerValue(line, kEditedTrailer);
    const bool quoted = (receipt || run) && (line[0] == ' ' || line[0] == '\t');
    if (quoted || (!claims.empty() && !IsAddendum(Trim(line))) || claims.owned)
      claims.exclusive = false;
  }
  return claims;
}

bool QuotesSubject(std::string_view message, std::string_view digest) {
  if (SubjectDigest(message) == digest) return false;
  return std::ranges::any_of(Fields(message, '\n'), [digest](std::string_view line) {
    return SubjectDigest(line) == digest || (Consume(line, "* ") && SubjectDigest(line) == digest);
  });
}

}  // namespace agentbox
