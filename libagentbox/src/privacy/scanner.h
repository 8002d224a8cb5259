#pragma once

#include <string_view>
#include <vector>

#include "agentbox/redactor.h"
#include "privacy/granted.h"
#include "privacy/triggers.h"

namespace agentbox {

struct Redactor::Impl {
  Impl() = default;
  explicit Impl(const RedactorOptions& options) : granted(options.secrets) {}

  GrantedValues granted;
};

// Finds what to hide in successive pieces of one text. Between pieces it remembers only an open
// block, such as a PEM key.
class Scanner {
 public:
  explicit Scanner(const Redactor::Impl& redactor) : redactor_(&redactor) {}

  // `text` is whole lines, or part of one. The spans are in order and do not touch; they are valid
  // until the next call.
  const std::vector<Span>& Scan(std::string_view text);

 private:
  // Takes lines into the open block, from `at` up to `limit`. Returns where it stopped.
  size_t ContinueBlock(std::string_view text, size_t at, size_t limit);
  void MergeSpans();

  const Redactor::Impl* redactor_;
  const Rule* block_ = nullptr;
  std::vector<Hit> hits_;
  std::vector<Span> spans_;
};

}  // namespace agentbox
