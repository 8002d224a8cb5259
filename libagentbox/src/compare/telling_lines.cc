#include "compare/telling_lines.h"

#include <ranges>

#include "base/unicode.h"
#include "privacy/visible_text.h"

namespace agentbox {
namespace {

constexpr size_t kHalfLineBytes = 300;
constexpr size_t kLinesBefore = 2;
constexpr size_t kLinesAfter = 3;
constexpr size_t kFirstLines = 24;
constexpr size_t kLastLines = 16;
constexpr size_t kEndLines = 10;

// A name such as test_error is one word, and so does not count.
bool ReadsLikeError(std::string_view line) {
  constexpr std::array kBad = {"assert",    "assertion", "error",   "expected",
                               "fail",      "failed",    "failing", "failure",
                               "failures",  "fatal",     "panic",   "panicked",
                               "traceback", "undefined", "err",     "exception"};
  std::string lower = Lower(Trim(line));
  if (lower.starts_with("not ok") || line.starts_with("E   ")) return true;
  for (const char* mark : {"\u2715", "\u2716", "\u2717", "\u25cf"}) {
    if (lower.starts_with(mark)) return true;
  }
  for (const char* mark : {"ok ", "pass ", "\u2713", "\u2714"}) {
    if (lower.starts_with(mark)) return false;
  }
  if (lower.ends_with(" ok") || Contains(line, " PASSED")) return false;
  if (Contains(line, "Error:") || Contains(line, "Exception:")) return true;
  std::ranges::replace_if(
      lower, [](char c) { return !IsAlnum(c) && !Contains("_/-", {&c, 1}); }, ' ');
  const std::vector<std::string_view> words = Fields(lower, ' ');
  for (size_t i = 0; i < words.size(); ++i) {
    const bool none =
        (i > 0 && words[i - 1] == "0") || (i + 1 < words.size() && words[i + 1] == "0");
    if (Has(kBad, words[i]) && !none) return true;
  }
  return false;
}

}  // namespace

void TellingLines::Feed(std::string_view text) {
  VisibleText plain;
  for (bool first = true; std::string_view part : Split(plain.Read(text), '\n')) {
    if (!std::exchange(first, false)) EndLine();
    if (tail_.empty()) {
      const std::string_view start = TruncateUtf8(part, kHalfLineBytes - head_.size());
      head_ += start;
      part.remove_prefix(start.size());
    }
    tail_ += part;
    const size_t excess =
        TruncateUtf8(tail_, tail_.size() - std::min(tail_.size(), kHalfLineBytes)).size();
    tail_.erase(0, excess);
    between_ += excess;
  }
}

void TellingLines::EndLine() {
  OutputLine line{++lines_, std::exchange(head_, {})};
  if (between_ > 0) Append(line.text, " [", std::exchange(between_, 0), " bytes left out] ");
  line.text += std::exchange(tail_, {});
  if (line.text.ends_with('\r')) line.text.pop_back();
  line.telling = ReadsLikeError(line.text);
  if (line.telling) {
    for (size_t back = std::min(end_.size(), kLinesBefore); back > 0; --back) {
      if (line.number - back > wanted_until_) Keep(end_[end_.size() - back]);
    }
    wanted_until_ = line.number + kLinesAfter;
  }
  if (line.number <= wanted_until_) Keep(line);
  end_.push_back(std::move(line));
  if (end_.size() > kEndLines) end_.pop_front();
}

void TellingLines::Keep(const OutputLine& line) {
  if (first_.size() < kFirstLines) return first_.push_back(line);
  last_.push_back(line);
  if (last_.size() > kLastLines) last_.pop_front();
}

std::vector<OutputLine> TellingLines::Finish() && {
  if (!head_.empty()) EndLine();
  std::vector<OutputLine> lines = std::move(first_);
  Extend(lines, last_);
  Extend(lines, end_);
  std::ranges::sort(lines, {}, &OutputLine::number);
  const auto repeated = std::ranges::unique(lines, {}, &OutputLine::number);
  lines.erase(repeated.begin(), repeated.end());
  return lines;
}

}  // namespace agentbox
