#pragma once

#include <linux/seccomp.h>

#include <cstdint>
#include <functional>
#include <string>

namespace agentbox {

// A name in a box's filesystem that one of its programs is about to use.
struct Lookup {
  enum class Kind : uint8_t {
    kName,     // Each directory and link on the way is one too.
    kListing,  // A directory's entries are read.
    kMove,     // It is renamed, or is to be replaced.
    kUnknown,  // There is no telling what.
  };

  Kind kind = Kind::kName;
  std::string path = {};  // Absolute, with no link before its last part.
};

using OnLookup = std::function<void(const Lookup&)>;

// Reports the names that a waiting system call will use. They are read from the box's memory, so a
// program that means to could hide them.
void ReportLookups(const seccomp_notif& call, const OnLookup& report);

}  // namespace agentbox
