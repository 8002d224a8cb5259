// An MCP server as agents expect one: it joins its standard streams to the run's socket.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

// One way, with its own buffer, so that neither side can wait for the other to read.
struct Flow {
  pollfd Wanted() const {
    if (ended) return {-1, 0, 0};
    return left.empty() ? pollfd{from, POLLIN, 0} : pollfd{to, POLLOUT, 0};
  }

  void Move() {
    // A pipe that is writable takes this much without waiting.
    const ssize_t size = left.empty() ? read(from, buffer.data(), buffer.size())
                                      : write(to, left.data(), left.size());
    ended = size <= 0;
    if (ended) {
      shutdown(to, SHUT_WR);
    } else {
      const auto count = static_cast<size_t>(size);
      left = left.empty() ? std::string_view(buffer.data(), count) : left.substr(count);
    }
  }

  int from;
  int to;
  bool ended = false;
  std::array<char, 4096> buffer = {};
  std::string_view left = {};
};

}  // namespace

void Bridge() {
  sockaddr_un address{.sun_family = AF_UNIX};
  protocol::kToolSocketPath.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int link = socket(AF_UNIX, SOCK_STREAM, 0);
  if (link < 0 || connect(link, reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    std::perror("agentbox: cannot reach this run's tools");
    _exit(1);
  }
  Flow up{STDIN_FILENO, link};
  Flow down{link, STDOUT_FILENO};
  while (!down.ended) {
    std::array polls = {up.Wanted(), down.Wanted()};
    if (poll(polls.data(), polls.size(), -1) < 0) continue;
    if (polls[0].revents != 0) up.Move();
    if (polls[1].revents != 0) down.Move();
  }
  _exit(0);
}

}  // namespace agentbox::helper
