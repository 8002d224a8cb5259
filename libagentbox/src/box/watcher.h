#pragma once

#include <sys/types.h>

#include "agentbox/box.h"
#include "base/common.h"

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

struct CallWatch {
  uint64_t memory = 0;  // The most that sysinfo is to report.
  // If it fails, the call fails too.
  std::function<absl::Status(const Activity&)> report = {};
  std::function<bool(dev_t, uint64_t)> may_allocate = {};  // Asked about a large fallocate.
  OnLookup on_lookup = {};                                 // Optional, like the next.
  // Hears the name of a refused call, or kNewUserNamespace.
  std::function<void(std::string_view)> on_refusal = {};
};

inline constexpr std::string_view kNewUserNamespace = "a new user namespace";

// Takes one call from a seccomp listener, and refuses it, answers it, or reports it and lets it go
// on.
absl::Status ServeWatchedCall(int listener, const CallWatch& watch);

}  // namespace agentbox
