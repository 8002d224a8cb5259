#pragma once

#include <deque>

#include "agentbox/redactor.h"
#include "privacy/granted.h"
#include "privacy/triggers.h"
#include "privacy/visible_text.h"

namespace agentbox {

struct Redactor::Impl {
  // One of the user's rules, with the text that its RuleText points into.
  struct OwnRule {
    explicit OwnRule(RedactionRule given);

    RedactionRule source;
    RuleText text;
    Rule rule;
  };

  Impl() = default;
  explicit Impl(const RedactorOptions& options)
      : granted(options.secrets), detector(options.detector), strict(options.strict) {}

  bool Keeps(std::string_view value) const;
  // True only if nothing in this canonical JSON would be hidden.
  bool IsPlainlyClean(std::string_view json) const;

  GrantedValues granted;
  std::deque<OwnRule> rules;
  std::vector<UserPattern> keep;
  Detector detector;
  bool strict = true;
};

// Finds what to hide in successive pieces of one text. Between pieces it remembers only an open
// block, such as a PEM key.
class Scanner {
 public:
  explicit Scanner(const Redactor::Impl& redactor) : redactor_(&redactor) {}

  // The text is whole lines, or part of one. The spans are in order and do not touch; they are
  // valid until the next call.
  const std::vector<Span>& Scan(std::string_view original);

  bool in_block() const { return block_ != nullptr; }

 private:
  // Takes lines into the open block, from `at` up to `limit`. Returns where it stopped.
  size_t ContinueBlock(std::string_view text, size_t at, size_t limit);
  void ApplyOwnRules(std::string_view text);
  void MergeSpans();

  const Redactor::Impl* redactor_;
  const Rule* block_ = nullptr;
  VisibleText visible_;
  std::vector<Hit> hits_;
  std::vector<Span> spans_;
};

}  // namespace agentbox
