#pragma once

#include <mutex>

#include "box/layout.h"

namespace agentbox {

// What one box was lately refused, so that a failure can be explained by it. Safe on any thread.
class Refusals {
 public:
  // `privileges` and `spec` must outlive it.
  Refusals(const BoxSpec& spec, const BoxPrivileges& privileges, bool is_setup)
      : spec_(spec), privileges_(privileges), is_setup_(is_setup) {}

  void Note(const BoxSetup& setup);
  void Note(const EgressDecision& decision);
  void NoteCall(std::string_view name);
  void NoteOutput(std::string_view bytes);

  // For a command that has just failed and printed `output`, by default the end of the box's own:
  // each refusal that may be the cause, with its grant, worded to follow "failed". The kernel hides
  // a path without telling us, so those are read from the complaints in the output.
  Strings Explain(std::optional<std::string_view> output = {});

 private:
  std::string ExplainWord(std::string_view word, std::string_view line) const;
  std::string ExplainHostPath(const fs::path& path) const;

  const BoxSpec& spec_;
  const BoxPrivileges& privileges_;
  bool is_setup_;
  std::mutex mutex_;
  BoxSetup setup_;
  std::string tail_;
  std::vector<std::pair<absl::Time, std::string>> recent_;
};

}  // namespace agentbox
