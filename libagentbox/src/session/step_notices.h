#pragma once

#include <deque>
#include <set>

#include "agentbox/steps.h"
#include "model/message.h"

namespace agentbox {

// Whether a program's arguments are those of a run of tests.
bool RunsTests(const Strings& argv);
bool ClaimsTestsPassed(std::string_view text);

// Finds what deserves a second look, step by step. The flags are not redacted.
class StepNotices {
 public:
  struct Facts {
    const ModelMessage& said;
    const std::vector<StepFile>& files;
    std::string_view test_changes;  // Their patch, without context or prefixes.
    // The tool calls that may have been at work. Empty where that is not known.
    std::optional<std::vector<MessagePart>> at_work;
    bool ran_tests = false;
    bool is_answer = false;  // The agent itself has ended its turn with it.
  };

  std::vector<StepFlag> Review(const Facts& facts);

 private:
  void NoteRepeats(const Facts& facts, std::vector<StepFlag>& flags);
  void NoteTests(const Facts& facts, std::vector<StepFlag>& flags);

  bool ran_tests_ = false;
  std::deque<std::string> calls_;  // Of the latest steps, since one changed a file.
  // Files and tests that the run itself added, and may take away again.
  std::set<std::string> own_;
};

}  // namespace agentbox
