#pragma once

#include <cstddef>
#include <mutex>

#include "privacy/rules.h"

namespace agentbox {

// Bytes to hide, as offsets in the text that was scanned.
struct Span {
  size_t begin = 0;
  size_t end = 0;
  const RuleText* rule = nullptr;
};

// A pattern of the user's own.
class UserPattern {
 public:
  static absl::StatusOr<UserPattern> Compile(const std::string& pattern);
  bool has_group() const;
  bool MatchesAll(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// One rule's expressions, compiled at first use: most rules never meet a candidate.
class Rule {
 public:
  explicit Rule(const RuleText& text);
  ~Rule();

  // Adds the matches in `line`, a part of `text`. Returns whether the line opens a block.
  bool Match(std::string_view text, std::string_view line, std::vector<Span>& spans) const;
  // Tries `line` as part of an open block. Returns whether the block goes on.
  bool Continue(std::string_view text, std::string_view line, std::vector<Span>& spans) const;
  // The end of the first trigger at or after `from`, or npos.
  size_t FindTrigger(std::string_view text, size_t from) const;

 private:
  struct Compiled;
  const Compiled& compiled() const;

  const RuleText& text_;
  mutable std::once_flag once_;
  mutable std::unique_ptr<const Compiled> compiled_;
};

}  // namespace agentbox
