#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "agentbox/journal.h"
#include "console.h"
#include "manual.h"
#include "verb.h"

namespace {

void OnFault(int signal) {
  if (agentbox::Journal::InUseOnThisThread()) {
    constexpr std::string_view kMessage =
        "abx: a database file is damaged; move the state directory aside, and restore "
        "a backup with `abx restore`\n";
    _exit(write(STDERR_FILENO, kMessage.data(), kMessage.size()) < 0 ? abx::kRefused
                                                                     : abx::kNegative);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

int main(int argc, char** argv) {
  // A closed standard stream would otherwise be reused for the journal, and written to.
  for (int fd = 0; fd < 3; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) return abx::kRefused;
  }
  // A reader that leaves, or a file-size limit, must be an error: a run still has to be sealed. And
  // an ignored SIGCHLD, which is inherited, would lose git's exit status.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int fault : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) std::signal(fault, OnFault);
  try {
    return abx::Dispatch(
        abx::GroupVerbs({abx::RunVerbs(), abx::WorkVerbs(), abx::FleetVerbs(), abx::InspectVerbs(),
                         abx::StepVerbs(), abx::ProofVerbs(), abx::MergeVerbs(), abx::SetupVerbs(),
                         abx::ToolVerbs(), abx::ImageVerbs(), abx::MeshVerbs(), abx::ConsoleVerbs(),
                         abx::SlotVerbs(), abx::DataVerbs()}),
        {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    return abx::Fail(abx::kRefused, error.what());
  }
}
