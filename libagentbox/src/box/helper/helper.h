#pragma once

// abx-box: the part of starting a box that needs a process of its own. It runs twice, outside the
// box ("enter") and as its first process ("init"), and once more ("cover") for work in place.

#include <string>
#include <string_view>
#include <vector>

#include "box/protocol.h"

namespace agentbox::helper {

class Launch {
 public:
  // Reads the launch file.
  Launch();
  // NUL-terminated, and alive as long as this object.
  std::vector<char*> All(protocol::Record record);
  // Null if there is none.
  const char* One(protocol::Record record);

 private:
  std::string bytes_;
};

// Tells the library which step failed, with errno, and exits.
[[noreturn]] void Fail(std::string_view step);

inline void Require(bool succeeded, std::string_view step) {
  if (!succeeded) Fail(step);
}

// `bwrap` is a null-terminated command line.
[[noreturn]] void Enter(char** bwrap);
[[noreturn]] void Init();
[[noreturn]] void KeepCovers();
[[noreturn]] void Bridge();
[[noreturn]] void Probe(char** attempts);

// Compiled by libseccomp during the build.
std::string_view DenyFilter();
std::string_view Openat2Filter();
std::string_view UnwatchedFilter();
std::string_view WatchFilter();
std::string_view TraceFilter();

}  // namespace agentbox::helper
