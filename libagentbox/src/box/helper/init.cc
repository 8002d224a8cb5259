// The box's first process: checks the mounts, starts the command and reaps. When it exits, the
// kernel kills everything else in the box.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

using protocol::kControlFd;
using protocol::Kind;
using protocol::Message;
using protocol::Record;

// bwrap mounts by path, so a path could have been swapped since the library checked it.
void CheckMounts(Launch& launch) {
  for (char* record : launch.All(Record::kMount)) {
    const uint64_t device = std::strtoull(record, &record, 10);
    const uint64_t inode = std::strtoull(record, &record, 10);
    struct stat status{};
    errno = ESTALE;
    Require(stat(record + 1, &status) == 0 && status.st_dev == device && status.st_ino == inode,
            std::string("confirm what is mounted at") + record);
  }
}

int InstallFilter(std::string_view program, unsigned flags) {
  std::vector<sock_filter> code(program.size() / sizeof(sock_filter));
  std::memcpy(code.data(), program.data(), program.size());
  const sock_fprog filter{static_cast<uint16_t>(code.size()), code.data()};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

void StartWatching(std::string_view filter) {
  // Since Linux 5.19: once the library has the call, a signal no longer makes it fail with EINTR.
  constexpr unsigned kWaitKillable = 1U << 5;
  int listener = InstallFilter(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  if (listener < 0) listener = InstallFilter(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  Require(listener >= 0 && protocol::Send(kControlFd, {.kind = Kind::kWatcher}, {&listener, 1}),
          "watch the box's system calls");
}

void KeepCpus(const std::vector<char*>& cpus) {
  cpu_set_t kept;
  CPU_ZERO(&kept);
  for (const char* cpu : cpus) CPU_SET(std::strtoul(cpu, nullptr, 10), &kept);
  Require(cpus.empty() || sched_setaffinity(0, sizeof(kept), &kept) == 0, "limit the CPUs");
}

// Returns the master, or -1 if no terminal was asked for.
int OpenTerminal(Launch& launch) {
  const char* record = launch.One(Record::kTerminal);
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

[[noreturn]] void RunCommand(Launch& launch, const std::vector<int>& cgroups) {
  for (const int cgroup : cgroups) Require(write(cgroup, "0", 1) == 1, "join the box's cgroup");
  KeepCpus(launch.All(Record::kCpu));
  // A backstop for the watchdog. It counts per user namespace, but never binds the host's root.
  if (const char* processes = launch.One(Record::kProcesses)) {
    const rlim_t most = std::strtoull(processes, nullptr, 10);
    const rlimit limit{most, most};
    setrlimit(RLIMIT_NPROC, &limit);
  }
  // A core file would hold the box's secrets, and the host's handler would store it.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  Require(setsid() >= 0, "start a session");
  for (int stream = 0; stream < 3; ++stream) {
    Require(dup2(protocol::kStdinFd + stream, stream) >= 0, "connect the standard streams");
  }
  if (launch.One(Record::kTerminal) != nullptr)
    Require(ioctl(0, TIOCSCTTY, 0) == 0, "take the terminal");
  Require(close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0, "close descriptors");
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (launch.One(Record::kWatch) != nullptr) {
    StartWatching(launch.One(Record::kTrace) != nullptr ? TraceFilter() : WatchFilter());
  } else {
    Require(InstallFilter(UnwatchedFilter(), 0) == 0, "install the system-call filter");
  }

  std::vector<char*> argv = launch.All(Record::kArgument);
  std::vector<char*> variables = launch.All(Record::kVariable);
  argv.push_back(nullptr);
  variables.push_back(nullptr);
  environ = variables.data();
  execvp(argv[0], argv.data());
  const int error = errno;
  const std::string complaint = std::string("agentbox: cannot run ") + argv[0] +
                                " in the box: " + std::strerror(error) + "\n";
  const bool told = write(STDERR_FILENO, complaint.data(), complaint.size()) > 0;
  _exit(error == ENOENT || !told ? 127 : 126);
}

void Reap(int signals, pid_t command) {
  signalfd_siginfo ignored{};
  while (read(signals, &ignored, sizeof(ignored)) > 0) continue;
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (child != command) continue;
    protocol::Send(kControlFd, {.kind = Kind::kEnded, .value = status});
    if (status == 0) _exit(0);
    // The cgroups go when we do, and the library has yet to ask them whether a limit was the
    // cause. It closes the socket then.
    kill(-1, SIGKILL);
  }
}

[[noreturn]] void Serve(int signals, pid_t command) {
  std::array<pollfd, 3> polls = {
      {{signals, POLLIN, 0}, {kControlFd, POLLIN, 0}, {protocol::kSocketsFd, POLLIN, 0}}};
  Message message;
  std::vector<int> none;
  while (poll(polls.data(), polls.size(), -1) >= 0 || errno == EINTR) {
    if (polls[0].revents != 0) Reap(signals, command);
    if (polls[1].revents != 0) {
      if (!protocol::Receive(kControlFd, message, none)) break;
      if (message.kind == Kind::kTerminate) kill(-1, SIGTERM);
      // The command may not have made its process group yet.
      if (message.kind == Kind::kSignal && kill(-command, message.value) != 0)
        kill(command, message.value);
    }
    if (polls[2].revents != 0) {
      if (!protocol::Receive(protocol::kSocketsFd, message, none)) break;
      const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
      protocol::Send(protocol::kSocketsFd, {.kind = Kind::kSocket}, {&fd, fd < 0 ? 0U : 1U});
      close(fd);
    }
  }
  _exit(0);
}

}  // namespace

void Init() {
  // Keeps the command out of this process's memory and descriptors.
  Require(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0,
          "drop privileges");
  Launch launch;
  CheckMounts(launch);
  const char* directory = launch.One(Record::kDirectory);
  Require(chdir(directory) == 0, std::string("enter ") + directory);
  Require(InstallFilter(DenyFilter(), 0) == 0 &&
              (launch.One(Record::kNoOpenat2) == nullptr || InstallFilter(Openat2Filter(), 0) == 0),
          "install the system-call filter");

  std::vector<int> handed = {open("/proc", O_RDONLY | O_CLOEXEC),
                             open("/tmp", O_RDONLY | O_CLOEXEC),
                             open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)};
  if (const int master = OpenTerminal(launch); master >= 0) handed.push_back(master);
  Require(protocol::Send(kControlFd, {.kind = Kind::kReady}, handed), "report to the library");
  for (const int fd : handed) close(fd);

  Message go;
  std::vector<int> cgroups;
  if (!protocol::Receive(kControlFd, go, cgroups) || go.kind != Kind::kGo) _exit(0);
  // A read-only mount may have been laid over it since.
  Require(chdir(directory) == 0, std::string("enter ") + directory);

  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  sigprocmask(SIG_BLOCK, &child, nullptr);
  const int signals = signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK);
  const pid_t command = fork();
  Require(signals >= 0 && command >= 0, "start the command");
  if (command == 0) RunCommand(launch, cgroups);
  for (const int fd : cgroups) close(fd);
  close_range(protocol::kLaunchFd, protocol::kStdinFd + 2, 0);
  Serve(signals, command);
}

}  // namespace agentbox::helper
