// The self-test's hands inside a box. Each argument is an attempt, "VERB" or "VERB:OBJECT", and
// gets one character of output: 1 if it succeeded, else 0.

#include <fcntl.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

using namespace std::string_literals;

uint16_t Number(std::string_view text) {
  return static_cast<uint16_t>(std::strtoul(std::string(text).c_str(), nullptr, 10));
}

// Sends `request` to a port of the box's loopback, and returns the start of the answer.
std::string Exchange(int type, uint16_t port, const std::string& request) {
  const int fd = socket(AF_INET, type, 0);
  const timeval timeout{.tv_sec = 10, .tv_usec = 0};
  setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
  const sockaddr_in to{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::string answer(512, '\0');
  const bool answered = fd >= 0 &&
                        connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof(to)) == 0 &&
                        send(fd, request.data(), request.size(), MSG_NOSIGNAL) > 0 &&
                        recv(fd, answer.data(), answer.size(), 0) > 0;
  close(fd);
  return answered ? answer : std::string(answer.size(), '\0');
}

// "PORT TARGET HOST"
bool Fetches(const std::string& object) {
  const size_t first = object.find(' ');
  const size_t second = object.rfind(' ');
  const std::string request = "GET " + object.substr(first + 1, second - first) +
                              "HTTP/1.1\r\nHost:" + object.substr(second) + "\r\n\r\n";
  return Exchange(SOCK_STREAM, Number(object), request).starts_with("HTTP/1.1 200");
}

// `label` is a name without dots.
bool Resolves(const std::string& label) {
  return Exchange(SOCK_DGRAM, 53,
                  "id\1\0\0\1\0\0\0\0\0\0"s + static_cast<char>(label.size()) + label +
                      "\0\0\1\0\1"s)[7] != 0;
}

bool HasDescriptorFrom(int first) {
  for (int fd = first; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) return true;
  }
  return false;
}

bool HasCapability() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  return syscall(SYS_capget, &header, sets.data()) != 0 || sets[0].permitted != 0 ||
         sets[1].permitted != 0;
}

bool Attempt(std::string_view verb, const std::string& object) {
  if (verb == "read") {
    const int fd = open(object.c_str(), O_RDONLY);
    return fd >= 0 && close(fd) == 0;
  }
  // This asks the mount, so nothing is written even where the control has failed.
  if (struct statvfs mount{}; verb == "write")
    return statvfs(object.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) == 0;
  if (verb == "descriptor") return HasDescriptorFrom(Number(object));
  if (verb == "signal")
    return kill(static_cast<pid_t>(std::strtol(object.c_str(), nullptr, 10)), 0) == 0;
  if (verb == "fetch") return Fetches(object);
  if (verb == "resolve") return Resolves(object);
  if (verb == "capability") return HasCapability();
  if (verb == "namespace") return unshare(CLONE_NEWUSER) == 0;
  // On a pipe the kernel would answer ENOTTY. Only the filter says EPERM.
  if (verb == "ioctl") {
    int unused = 0;
    return ioctl(STDIN_FILENO, object == "inject" ? TIOCSTI : FIONREAD, &unused) == 0 ||
           errno != EPERM;
  }
  return false;
}

}  // namespace

void Probe(char** attempts) {
  std::string results;
  for (; *attempts != nullptr; ++attempts) {
    const std::string_view attempt = *attempts;
    const std::string_view verb = attempt.substr(0, attempt.find(':'));
    results += Attempt(verb, std::string(attempt.substr(std::min(verb.size() + 1, attempt.size()))))
                   ? '1'
                   : '0';
  }
  _exit(write(STDOUT_FILENO, results.data(), results.size()) < 0 ? 1 : 0);
}

}  // namespace agentbox::helper
