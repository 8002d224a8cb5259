#include "open.h"

#include <unistd.h>

#include "console.h"
#include "report.h"
#include "terminal.h"

namespace abx {

absl::StatusOr<agentbox::Runtime> OpenTrusted(const Arguments& arguments) {
  ABX_TRY(agentbox::Runtime runtime, OpenRuntime(arguments));
  const agentbox::Project& project = runtime.project();
  if (project.status().ok() && !arguments.Has("trust") && !runtime.state().IsTrusted(project) &&
      IsTerminal(STDIN_FILENO) && IsTerminal(STDERR_FILENO)) {
    const std::string answer = Ask(DescribeGrants(project) + "Trust it? [y/N] ", /*hidden=*/false);
    if (answer != "y" && answer != "Y" && answer != "yes")
      return absl::PermissionDeniedError("not trusted, so nothing was run");
    ABX_CHECK(runtime.state().Trust(project));
  }
  return runtime;
}

}  // namespace abx
