#include "privacy/scanner.h"

#include <algorithm>

namespace agentbox {

const std::vector<Span>& Scanner::Scan(std::string_view text) {
  spans_.clear();
  if (text.empty()) return spans_;
  redactor_->granted.Find(text, spans_);
  FindHits(text, hits_);
  size_t block_at = 0;
  for (const Hit& hit : hits_) {
    const auto line_end = static_cast<size_t>(hit.line.end() - text.begin());
    block_at = ContinueBlock(text, block_at, line_end);
    const Rule& rule = CompiledRules()[hit.rule];
    if (rule.Match(text, hit.line, spans_)) {
      block_ = &rule;
      block_at = line_end;
    }
  }
  ContinueBlock(text, block_at, text.size());
  MergeSpans();
  return spans_;
}

size_t Scanner::ContinueBlock(std::string_view text, size_t at, size_t limit) {
  while (block_ != nullptr && at < limit) {
    // Empty lines are passed over, so that CRLF is one line end wherever the text was split.
    if (EndsLine(text[at])) {
      ++at;
      continue;
    }
    const std::string_view line = LineAt(text, at);
    if (!block_->Continue(text, line, spans_)) block_ = nullptr;
    at += line.size();
  }
  return at;
}

void Scanner::MergeSpans() {
  std::ranges::stable_sort(spans_, [](const Span& a, const Span& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  });
  size_t kept = 0;
  for (const Span& span : spans_) {
    if (kept > 0 && span.begin <= spans_[kept - 1].end) {
      spans_[kept - 1].end = std::max(spans_[kept - 1].end, span.end);
    } else {
      spans_[kept++] = span;
    }
  }
  spans_.resize(kept);
}

}  // namespace agentbox
