#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "privacy/rule.h"

namespace agentbox {

// Secrets whose values are known in advance, in each spelling that a program is likely to print.
class GrantedValues {
 public:
  GrantedValues() = default;
  explicit GrantedValues(const std::vector<std::string>& values);
  GrantedValues(const GrantedValues&) = delete;
  GrantedValues& operator=(const GrantedValues&) = delete;
  ~GrantedValues();

  void Find(std::string_view text, std::vector<Span>& spans) const;

 private:
  void AddSpellings(std::string_view value);
  void Add(std::string_view spelling);

  std::vector<std::string> spellings_;
};

}  // namespace agentbox
