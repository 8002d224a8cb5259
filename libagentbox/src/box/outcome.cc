#include "agentbox/box.h"
#include "base/strings.h"
#include "box/disk_watch.h"

namespace agentbox {

int Outcome::exit_status() const {
  switch (ending) {
    case Ending::kExited:
      return code;
    case Ending::kSignaled:
      return 128 + code;
    case Ending::kTimedOut:
      return 124;
    case Ending::kCancelled:
      return 130;
    case Ending::kOverLimit:
      break;
  }
  return 137;
}

std::string Outcome::Describe() const {
  const std::string_view full = limit == "tmp" ? ", with /tmp full (box.tmp)" : "";
  switch (ending) {
    case Ending::kExited:
      return Cat("exit status ", code, full);
    case Ending::kSignaled:
      return Cat("killed by signal ", code, full);
    case Ending::kTimedOut:
      return "timed out";
    case Ending::kCancelled:
      return "cancelled";
    case Ending::kOverLimit:
      break;
  }
  if (limit == "tokens") return "stopped by the token budget";
  if (limit == "disk") return Cat("over the disk limit (", kDiskEnforcer, ")");
  if (limit == "output") return "over the output limit";
  return Cat("over the ", limit, " limit (",
             limit == "memory" ? enforcement.memory : enforcement.pids, ")");
}

}  // namespace agentbox
