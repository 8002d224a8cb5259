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

// Takes one execve, connect or large fallocate from a seccomp listener, reports it if it is of
// interest, and lets it go on. If `report` fails, the call fails too. So does a fallocate that
// `may_allocate` refuses. `root` is as in BoxSpec. With `on_lookup`, it also takes the calls that
// name a file.
absl::Status ServeWatchedCall(int listener, const std::filesystem::path& root,
                              const std::function<absl::Status(const Activity&)>& report,
                              const std::function<bool(dev_t, uint64_t)>& may_allocate,
                              const OnLookup& on_lookup);

}  // namespace agentbox
