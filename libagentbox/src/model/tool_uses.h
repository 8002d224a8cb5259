#pragma once

#include <set>

#include "agentbox/egress.h"
#include "base/json.h"

namespace agentbox {

// Finds in one reply the uses of tools that ran at the provider.
class ToolUseReader {
 public:
  // Takes a whole reply, or one event of a stream.
  void Read(std::string_view json);
  // Those found since the last call. With `ended`, also one whose input was still arriving.
  std::vector<ProviderToolUse> Take(bool ended);

 private:
  void ReadEvent(const Json& event);
  void ReadPart(const Json& part);
  void AddOnce(const char* tool, const Json& detail);

  std::vector<ProviderToolUse> found_;
  std::optional<ProviderToolUse> open_;  // Messages streams a call's input in pieces.
  std::set<std::string> seen_;
};

}  // namespace agentbox
