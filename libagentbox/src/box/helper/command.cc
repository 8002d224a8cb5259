// What a command is given on its way from fork to exec.

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "box/helper/helper.h"

namespace agentbox::helper {

using protocol::Record;

int OpenTerminal(Launch& command) {
  const char* record = command.One(Record::kTerminal);
  if (record == nullptr) return -1;
  char* columns = nullptr;
  const winsize size{.ws_row = static_cast<uint16_t>(std::strtoul(record, &columns, 10)),
                     .ws_col = static_cast<uint16_t>(std::strtoul(columns, nullptr, 10))};
  const int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
  Require(master >= 0 && unlockpt(master) == 0 && ioctl(master, TIOCSWINSZ, &size) == 0,
          "open a terminal");
  const int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
  for (int stream = 0; stream < 3; ++stream) {
    Require(dup2(slave, protocol::kStdinFd + stream) >= 0, "open a terminal");
  }
  close(slave);
  return master;
}

void TakeLimits(Launch& box, const std::vector<int>& cgroups) {
  for (const int cgroup : cgroups) Require(write(cgroup, "0", 1) == 1, "join the box's cgroup");
  const std::vector<char*> cpus = box.All(Record::kCpu);
  cpu_set_t kept;
  CPU_ZERO(&kept);
  for (const char* cpu : cpus) CPU_SET(std::strtoul(cpu, nullptr, 10), &kept);
  Require(cpus.empty() || sched_setaffinity(0, sizeof(kept), &kept) == 0, "limit the CPUs");
  // A backstop for the watchdog. It counts per user namespace, but never binds the host's root.
  if (const char* processes = box.One(Record::kProcesses)) {
    const rlim_t most = std::strtoull(processes, nullptr, 10);
    const rlimit limit{most, most};
    setrlimit(RLIMIT_NPROC, &limit);
  }
  // A core file would hold the box's secrets, and the host's handler would store it.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

void TakeStreams(Launch& command) {
  Require(setsid() >= 0, "start a session");
  for (int stream = 0; stream < 3; ++stream) {
    Require(dup2(protocol::kStdinFd + stream, stream) >= 0, "connect the standard streams");
  }
  if (command.One(Record::kTerminal) != nullptr)
    Require(ioctl(0, TIOCSCTTY, 0) == 0, "take the terminal");
  Require(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0, "close descriptors");
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

void Execute(Launch& command, const char* program) {
  std::vector<char*> argv = command.All(Record::kArgument);
  std::vector<char*> variables = command.All(Record::kVariable);
  argv.push_back(nullptr);
  variables.push_back(nullptr);
  environ = variables.data();
  execvp(program != nullptr ? program : argv[0], argv.data());
  const int error = errno;
  const std::string complaint = std::string("agentbox: cannot run ") + argv[0] +
                                " in the box: " + std::strerror(error) + "\n";
  const bool told = write(STDERR_FILENO, complaint.data(), complaint.size()) > 0;
  _exit(error == ENOENT || !told ? 127 : 126);
}

int ChildSignals() {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child, nullptr);
  const int signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
  Require(signals >= 0, "start the command");
  return signals;
}

}  // namespace agentbox::helper
