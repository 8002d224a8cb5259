#include "wire/link.h"

#include <unistd.h>

#include "base/passing.h"
#include "base/stop.h"

namespace agentbox {
namespace {

constexpr size_t kLinkPieceBytes = size_t{64} << 10;
// The frame's kind in its lowest byte, and above that its size.
using FrameHead = uint64_t;
constexpr uint64_t kMaxFrameBytes = uint64_t{16} << 30;

}  // namespace

absl::StatusOr<std::array<UniqueFd, 2>> KeeperLink::Pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return Errno("make a socket pair");
  return std::array{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

std::optional<ucred> KeeperLink::PeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

UniqueFd KeeperLink::AcceptOwn(int listener) {
  UniqueFd socket(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
  // Out of descriptors, the listener stays readable; do not spin on it.
  if (!socket) Deadline().Pause(absl::Milliseconds(10));
  const std::optional<ucred> peer = PeerOf(socket.get());
  return peer && peer->uid == geteuid() ? std::move(socket) : UniqueFd();
}

void KeeperLink::Send(Frame frame, std::string_view bytes) {
  const FrameHead head = (bytes.size() << 8) | static_cast<uint8_t>(frame);
  outgoing_.append(reinterpret_cast<const char*>(&head), sizeof(head)).append(bytes);
  if (outgoing_.size() >= kLinkPieceBytes) Flush();
}

void KeeperLink::Flush() {
  std::vector<int> fds;
  for (const UniqueFd& passed : outgoing_fds_) fds.push_back(passed.get());
  for (std::string_view rest = outgoing_; !rest.empty() && !broken_; fds.clear()) {
    const ssize_t sent = SendWithFds(fd(), rest, fds);
    broken_ = sent <= 0;
    if (sent > 0) rest.remove_prefix(static_cast<size_t>(sent));
  }
  outgoing_fds_.clear();
  // An idle link holds no memory.
  std::string().swap(outgoing_);
}

bool KeeperLink::Fill(size_t bytes) {
  std::array<char, kLinkPieceBytes> buffer;
  while (incoming_.size() < bytes && !broken_) {
    std::vector<int> fds;
    const ssize_t size = ReceiveWithFds(fd(), buffer, fds);
    for (const int passed : fds) incoming_fds_.emplace_back(passed);
    broken_ = size <= 0;
    if (size > 0) incoming_.append(buffer.data(), static_cast<size_t>(size));
  }
  return !broken_;
}

std::optional<KeeperLink::Frame> KeeperLink::Receive(std::string_view& bytes) {
  Flush();
  incoming_.erase(0, std::exchange(taken_, 0));
  if (incoming_.empty()) std::string().swap(incoming_);
  FrameHead head = 0;
  if (!Fill(sizeof(head))) return std::nullopt;
  std::memcpy(&head, incoming_.data(), sizeof(head));
  if ((head >> 8) > kMaxFrameBytes) Break();
  if (!Fill(sizeof(head) + (head >> 8))) return std::nullopt;
  bytes = std::string_view(incoming_).substr(sizeof(head), head >> 8);
  taken_ = sizeof(head) + bytes.size();
  return static_cast<Frame>(head & 0xff);
}

UniqueFd KeeperLink::TakeFd() {
  if (incoming_fds_.empty()) return {};
  UniqueFd fd = std::move(incoming_fds_.front());
  incoming_fds_.pop_front();
  return fd;
}

}  // namespace agentbox
