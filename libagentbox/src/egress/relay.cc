#include "egress/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

namespace agentbox {
namespace {

constexpr size_t kCopyBytes = 4096;
constexpr int kPipeBytes = 1 << 20;
// A filter that is waiting for the other flow holds no more than this.
constexpr size_t kMaxUnfiltered = size_t{128} << 10;

// Small exchanges are copied. A flow that fills the buffer gets a pipe and is spliced, so that an
// idle connection costs no extra descriptors.
class Pump {
 public:
  Pump(int from, int to, Flow& flow) : from_(from), to_(to), flow_(flow) {}

  bool wants_write() const { return !flow_.output.empty() || in_pipe_ > 0; }
  bool wants_read() const {
    return !ended_ && !wants_write() && flow_.input.size() < kMaxUnfiltered;
  }
  bool finished() const { return ended_ && !wants_write(); }

  // Does what can be done without waiting. Returns false if the connection is broken.
  bool Step(bool readable) {
    if (readable && wants_read() && !Read()) return false;
    if (!Filter() || !Write()) return false;
    if (finished() && !std::exchange(shut_, true)) shutdown(to_, SHUT_WR);
    return true;
  }

 private:
  static bool Tolerable(ssize_t result) { return result >= 0 || errno == EAGAIN || errno == EINTR; }

  bool Read() {
    ssize_t size = 0;
    if (pipe_) {
      size = splice(from_, nullptr, pipe_->write.get(), nullptr, kPipeBytes, SPLICE_F_NONBLOCK);
      if (size > 0) in_pipe_ = static_cast<size_t>(size);
    } else {
      std::array<char, kCopyBytes> buffer;
      size = recv(from_, buffer.data(), buffer.size(), 0);
      if (size > 0) flow_.input.append(buffer.data(), static_cast<size_t>(size));
      if (size == kCopyBytes && !flow_.filter) OpenPipe();
    }
    ended_ = size == 0;
    return Tolerable(size);
  }

  void OpenPipe() {
    absl::StatusOr<Pipe> pipe = Pipe::Create();
    if (!pipe.ok()) return;
    fcntl(pipe->write.get(), F_SETPIPE_SZ, kPipeBytes);
    pipe_ = *std::move(pipe);
  }

  bool Filter() {
    if (flow_.filter && !flow_.input.empty()) {
      const absl::StatusOr<bool> open = flow_.filter(flow_.input, flow_.output);
      if (!open.ok()) return false;
      if (*open) flow_.filter = nullptr;
    }
    if (!flow_.filter) flow_.output += std::exchange(flow_.input, {});
    return true;
  }

  bool Write() {
    ssize_t size = 0;
    if (!flow_.output.empty()) {
      size = send(to_, flow_.output.data(), flow_.output.size(), MSG_NOSIGNAL);
      // Swapping gives the memory back, which an idle connection should not hold.
      if (size > 0) flow_.output.substr(static_cast<size_t>(size)).swap(flow_.output);
    } else if (pipe_ && in_pipe_ > 0) {
      size = splice(pipe_->read.get(), nullptr, to_, nullptr, in_pipe_, SPLICE_F_NONBLOCK);
      if (size > 0) in_pipe_ -= static_cast<size_t>(size);
    }
    if (size > 0) flow_.bytes += static_cast<uint64_t>(size);
    if (Tolerable(size)) return true;
    // The peer takes no more, but what it has already sent, such as an early error, still counts.
    flow_.output.clear();
    in_pipe_ = 0;
    ended_ = true;
    return true;
  }

  int from_;
  int to_;
  Flow& flow_;
  std::optional<Pipe> pipe_;
  size_t in_pipe_ = 0;
  bool ended_ = false;
  bool shut_ = false;
};

pollfd Interest(int socket, const Pump& reader, const Pump& writer) {
  const auto events = static_cast<int16_t>((reader.wants_read() ? POLLIN : 0) |
                                           (writer.wants_write() ? POLLOUT : 0));
  return {.fd = events == 0 ? -1 : socket, .events = events, .revents = 0};
}

}  // namespace

void Relay(int inside, int outside, Flow& out, Flow& in, const StopToken& stop) {
  Pump outward(inside, outside, out);
  Pump inward(outside, inside, in);
  const Deadline stopped{stop};
  std::array<pollfd, 2> polls{};
  const auto readable = [&polls](size_t index) { return (polls[index].revents & ~POLLOUT) != 0; };
  while (inward.Step(readable(1)) && outward.Step(readable(0))) {
    polls = {Interest(inside, outward, inward), Interest(outside, inward, outward)};
    if (polls[0].fd < 0 && polls[1].fd < 0) return;
    if (!stopped.Poll(polls).ok()) return;
  }
}

}  // namespace agentbox
