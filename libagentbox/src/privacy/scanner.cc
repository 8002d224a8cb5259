#include "privacy/scanner.h"

#include <tuple>

namespace agentbox {

Redactor::Impl::OwnRule::OwnRule(RedactionRule given)
    : source(std::move(given)),
      text{.id = source.name,
           .label = source.label,
           .pattern = source.pattern,
           .check = "not-placeholder"},
      rule(text) {}

bool Redactor::Impl::Keeps(std::string_view value) const {
  return std::ranges::any_of(
      keep, [value](const UserPattern& pattern) { return pattern.MatchesAll(value); });
}

bool Redactor::Impl::IsPlainlyClean(std::string_view json) const {
  // An escape or a marked string reads differently here than it does as a value.
  if (detector || !rules.empty() || json.size() > 65536 || Contains(json, "\\") ||
      Contains(json, "$bytes") || HasHit(json))
    return false;
  std::vector<Span> spans;
  granted.Find(json, spans);
  return spans.empty();
}

const std::vector<Span>& Scanner::Scan(std::string_view original) {
  spans_.clear();
  const std::string_view text = visible_.Read(original);
  if (text.empty()) return spans_;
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
  ApplyOwnRules(text);
  std::erase_if(spans_, [&](const Span& span) {
    return redactor_->Keeps(text.substr(span.begin, span.end - span.begin));
  });
  redactor_->granted.Find(text, spans_);
  MergeSpans();
  for (Span& span : spans_) span = {visible_.Begin(span.begin), visible_.End(span.end), span.rule};
  return spans_;
}

void Scanner::ApplyOwnRules(std::string_view text) {
  for (size_t at = 0; !redactor_->rules.empty() && at < text.size(); ++at) {
    const std::string_view line = LineAt(text, at);
    for (const Redactor::Impl::OwnRule& own : redactor_->rules) own.rule.Match(text, line, spans_);
    at += line.size();
  }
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
  // Where several rules find one thing, the most particular names it.
  const auto rank = [](const Span& span) {
    return span.rule->id == "granted" ? 0 : 1 + (span.rule->reader.empty() ? 0 : 1);
  };
  std::ranges::sort(spans_, {}, [&rank](const Span& span) {
    return std::tuple(span.begin, ~span.end, rank(span), span.rule->id);
  });
  size_t kept = 0;
  for (const Span& span : spans_) {
    if (kept > 0 && span.begin <= spans_[kept - 1].end) {
      spans_[kept - 1].end = std::max(spans_[kept - 1].end, span.end);
      if (rank(span) == 0) spans_[kept - 1].rule = span.rule;
    } else {
      spans_[kept++] = span;
    }
  }
  spans_.resize(kept);
}

}  // namespace agentbox
