#include "rpc/peer.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/fd.h"

namespace agentbox {

JsonRpcPeer::JsonRpcPeer(int input, int output, size_t max_mebibytes, int max_depth)
    : input_(input), output_(output), max_bytes_(max_mebibytes << 20), max_depth_(max_depth) {
  struct stat status{};
  is_socket_ = fstat(output, &status) == 0 && S_ISSOCK(status.st_mode);
}

absl::Status JsonRpcPeer::Receive(const Deadline& deadline, Listener hear, int also) {
  std::array<pollfd, 2> polls = {{{input_, POLLIN, 0}, {also, POLLIN, 0}}};
  ABX_TRY(deadline.Poll(polls));
  if (polls[0].revents == 0) return absl::OkStatus();
  std::array<char, size_t{64} << 10> buffer;
  const absl::StatusOr<std::string_view> piece = ReadSome(input_, buffer, "the peer");
  ended_ = !piece.ok() || piece->empty();
  ABX_TRY(piece.status());
  for (std::string_view bytes = ended_ ? "\n" : *piece;;) {
    const size_t end = bytes.find('\n');
    if (line_.size() <= max_bytes_) line_ += bytes.substr(0, end);
    if (end == std::string_view::npos) return absl::OkStatus();
    bytes.remove_prefix(end + 1);
    const std::string line = std::exchange(line_, {});
    std::string_view text = line;
    Consume(text, "\xef\xbb\xbf");
    if (line.size() > max_bytes_) {
      ABX_TRY(hear(TooLarge("the message is over the limit of ", max_bytes_ >> 20, " MiB")));
    } else if (!Trim(text).empty()) {
      ABX_TRY(hear(Json::Parse(text, max_depth_)));
    }
  }
}

absl::Status JsonRpcPeer::Send(const Json& message, const Deadline& deadline) const {
  const std::string line = message.Canonical() + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    ABX_TRY(deadline.Await(output_, POLLOUT));
    // A pipe that is writable has room for PIPE_BUF bytes, so neither call blocks.
    const ssize_t sent = is_socket_
                             ? send(output_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                             : write(output_, rest.data(), std::min<size_t>(rest.size(), PIPE_BUF));
    if (sent < 0 && errno != EINTR && errno != EAGAIN) return Errno("write to the peer");
    rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  return absl::OkStatus();
}

}  // namespace agentbox
