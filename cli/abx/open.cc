#include "open.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "console.h"
#include "report.h"
#include "terminal.h"

namespace abx {

absl::Status CheckManifestFor(const Verb& verb, const Arguments& arguments) {
  // The first four find and mend the fault, and a worker has its job's manifest. The last three are
  // refused by the library, and must start too quickly to read the files twice.
  constexpr std::array kOwnWay = {"check", "doctor", "setup", "trust",
                                  "work",  "exec",   "shell", "run"};
  if (std::ranges::count(kOwnWay, verb.name) > 0) return absl::OkStatus();
  const absl::StatusOr<agentbox::Project> project = LoadProject(arguments);
  // Without a directory there is no manifest to be wrong, and not every verb needs one.
  absl::Status status = project.ok() ? project->status() : absl::OkStatus();
  const bool stops =
      verb.name == "cancel" || (verb.name == "job" && arguments.Get("action") == "cancel");
  if (status.ok() || !stops) return status;
  // A slip in a file must never keep an agent running.
  for (const agentbox::ManifestFinding& finding : project->findings)
    Note(OneLine(finding.ToString(), 2000) + '\n');
  return absl::OkStatus();
}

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
