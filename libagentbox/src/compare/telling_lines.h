#pragma once

#include <deque>

#include "agentbox/review.h"
#include "base/common.h"

namespace agentbox {

// Picks the lines of a Failure from output as it streams by, in bounded memory.
class TellingLines {
 public:
  void Feed(std::string_view text);
  std::vector<OutputLine> Finish() &&;

 private:
  void EndLine();
  void Keep(const OutputLine& line);

  std::string head_;  // These three are of the line that has not ended.
  std::string tail_;
  uint64_t between_ = 0;
  uint64_t lines_ = 0;
  uint64_t wanted_until_ = 0;
  std::vector<OutputLine> first_;  // Those that read like errors, with their neighbours.
  std::deque<OutputLine> last_;
  std::deque<OutputLine> end_;
};

}  // namespace agentbox
