#include "privacy/granted.h"

#include <algorithm>
#include <cstring>

#include "agentbox/redactor.h"
#include "base/crypto.h"
#include "base/strings.h"

namespace agentbox {
namespace {

constexpr RuleText kGranted = {.id = "granted",
                               .label = "SECRET",
                               .trigger = {},
                               .pattern = {},
                               .check = {},
                               .body = {},
                               .skip = {}};

// A line of a longer secret needs more to be telling: "},", or a PEM header, is in many files.
constexpr size_t kMinLineBytes = 12;
// Long values are found piece by piece, so that each piece fits in a stream's overlap.
constexpr size_t kMaxPieceBytes = 1024;

}  // namespace

GrantedValues::GrantedValues(const std::vector<std::string>& values) {
  for (const std::string& value : values) {
    if (Trim(value).size() >= Redactor::kMinSecretBytes) AddSpellings(Trim(value));
  }
}

GrantedValues::~GrantedValues() {
  for (std::string& spelling : spellings_) Wipe(spelling);
}

void GrantedValues::AddSpellings(std::string_view value) {
  std::string unix_lines = ReplaceAll(value, "\r", "\n");
  const std::vector<std::string_view> lines = Fields(unix_lines, '\n');
  for (const std::string_view line : lines) {
    const std::string_view text = Trim(line);
    if (lines.size() == 1 || (text.size() >= kMinLineBytes && !text.starts_with("-----")))
      Add(text);
  }
  Wipe(unix_lines);
}

void GrantedValues::Add(std::string_view spelling) {
  const size_t size = std::min(spelling.size(), kMaxPieceBytes);
  for (size_t at = 0; at < spelling.size(); at += size) {
    const std::string_view piece = spelling.substr(std::min(at, spelling.size() - size), size);
    if (!Has(spellings_, piece)) spellings_.emplace_back(piece);
  }
}

void GrantedValues::Find(std::string_view text, std::vector<Span>& spans) const {
  for (const std::string& spelling : spellings_) {
    size_t at = 0;
    while (const void* found =
               memmem(text.data() + at, text.size() - at, spelling.data(), spelling.size())) {
      const auto begin = static_cast<size_t>(static_cast<const char*>(found) - text.data());
      at = begin + spelling.size();
      spans.push_back({.begin = begin, .end = at, .rule = &kGranted});
    }
  }
}

}  // namespace agentbox
