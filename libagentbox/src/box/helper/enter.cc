// Outside the box: makes its user and network namespaces, opens the gate's sockets in them, and
// becomes bwrap. Low ports cannot be bound once bwrap has dropped its capabilities.

#include <fcntl.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "box/helper/helper.h"
#include "net/name_addresses.h"

namespace agentbox::helper {
namespace {

using protocol::Record;

void WriteProc(const char* path, const std::string& text) {
  const int fd = open(path, O_WRONLY | O_CLOEXEC);
  Require(fd >= 0 && write(fd, text.data(), text.size()) > 0, "map the user");
  close(fd);
}

void RaiseLoopback() {
  const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", 3);
  request.ifr_flags = IFF_UP | IFF_RUNNING;
  Require(fd >= 0 && ioctl(fd, SIOCSIFFLAGS, &request) == 0, "raise the loopback interface");
  // A loopback interface answers for the whole network of each of its addresses.
  std::memcpy(request.ifr_name, "lo:1", 5);
  const auto set = [&](uint64_t what, uint32_t value) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(value)}};
    std::memcpy(&request.ifr_addr, &address, sizeof(address));
    Require(ioctl(fd, what, &request) == 0, "raise the loopback interface");
  };
  set(SIOCSIFADDR, kNameNetwork + 1);
  set(SIOCSIFNETMASK, kNameMask);
  close(fd);
}

int Bind(int type, uint32_t address, uint16_t port) {
  const int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const sockaddr_in on{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
  Require(fd >= 0 && bind(fd, reinterpret_cast<const sockaddr*>(&on), sizeof(on)) == 0 &&
              (type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0),
          "open the gate's ports");
  return fd;
}

// A root caller's box user owns the host's device nodes, and could change their modes. On a
// read-only mount they can still be read and written.
void ProtectDevices() {
  Require(unshare(CLONE_NEWNS) == 0, "make a mount namespace");
  for (const char* node :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    struct statvfs mounted{};
    if (statvfs(node, &mounted) != 0) continue;
    // The kernel refuses a remount that would drop a flag set by a more privileged namespace.
    const uint64_t kept = mounted.f_flag & (ST_NOSUID | ST_NOEXEC);
    Require(
        mount(node, node, nullptr, MS_BIND, nullptr) == 0 &&
            mount(nullptr, node, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr) == 0,
        "mount the devices read-only");
  }
}

// Stays outside the box, so that its cgroups are removed even if the library's process is killed.
void KeepCgroups(const std::vector<char*>& cgroups) {
  if (cgroups.empty()) return;
  const pid_t box = fork();
  Require(box >= 0, "start the box");
  if (box == 0) return;
  close_range(0, ~0U, 0);
  int status = 0;
  while (waitpid(box, &status, 0) < 0 && errno == EINTR) continue;
  for (const char* cgroup : cgroups) {
    for (int tries = 0; rmdir(cgroup) != 0 && errno == EBUSY && tries < 500; ++tries) usleep(2000);
  }
  _exit(0);
}

}  // namespace

void Enter(char** bwrap) {
  Launch launch;
  KeepCgroups(launch.All(Record::kCgroup));

  const uid_t user = geteuid();
  const gid_t group = getegid();
  Require(unshare(CLONE_NEWUSER) == 0, "make a user namespace");
  const std::string inside = std::to_string(protocol::kBoxUser) + " ";
  WriteProc("/proc/self/setgroups", "deny");
  WriteProc("/proc/self/uid_map", inside + std::to_string(user) + " 1");
  WriteProc("/proc/self/gid_map", inside + std::to_string(group) + " 1");
  Require(unshare(CLONE_NEWNET) == 0, "make a network namespace");
  RaiseLoopback();
  if (user == 0) ProtectDevices();

  std::vector<int> sockets = {Bind(SOCK_DGRAM, INADDR_LOOPBACK, 53)};
  for (const char* port : launch.All(Record::kPort)) {
    sockets.push_back(
        Bind(SOCK_STREAM, INADDR_ANY, static_cast<uint16_t>(std::strtoul(port, nullptr, 10))));
  }
  Require(protocol::Send(protocol::kControlFd, {.kind = protocol::Kind::kListeners}, sockets),
          "hand over the gate's ports");
  execv(bwrap[0], bwrap);
  Fail("run bwrap");
}

}  // namespace agentbox::helper
