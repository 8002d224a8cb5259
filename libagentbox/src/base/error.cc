#include "base/error.h"

#include <system_error>

namespace agentbox {

absl::Status SystemError(int error, std::string_view action) {
  std::string message = Cat("cannot ", action, ": ", std::generic_category().message(error));
  if (error == ENOSPC || error == EDQUOT) message += "; free some disk space and try again";
  return {absl::ErrnoToStatusCode(error), message};
}

absl::Status Explain(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), Cat(context, ": ", status.message())};
}

}  // namespace agentbox
