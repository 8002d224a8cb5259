// abx-keeper: the process that holds a live session. The library starts it; see keeper/keeper.h.

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>

#include "base/thread.h"
#include "keeper/keeper.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

absl::StatusOr<Runner> OpenAsTheHostDid(const Opening& opening) {
  ABX_LET(Identity identity, Identity::FromSecret(opening.identity));
  // The host has checked that this very manifest is trusted.
  ABX_LET(const Runtime runtime,
          RuntimeAccess::Open(opening.project, {.state = opening.state,
                                                .trust = opening.project.digest,
                                                .identity = std::move(identity)}));
  return RuntimeAccess::RunnerOf(runtime);
}

}  // namespace
}  // namespace agentbox

int main() {
  if (fcntl(agentbox::kKeeperFd, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("abx-keeper is started by libagentbox, for a live session\n", stderr);
    return 2;
  }
  if (const pid_t child = fork(); child != 0) _exit(child < 0 ? 1 : 0);
  // Each thread's own arena would be memory that an idle session keeps.
  mallopt(M_ARENA_MAX, 1);
  // Each process of each fork takes a few descriptors.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 16384));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // On a thread like the library's others, where a closed pipe is only an error.
  return agentbox::StartThread([] {
           agentbox::Keeper::Run(agentbox::UniqueFd(agentbox::kKeeperFd),
                                 agentbox::OpenAsTheHostDid);
         }).ok()
             ? 0
             : 1;
}
