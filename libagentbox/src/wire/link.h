#pragma once

#include <sys/socket.h>

#include <deque>

#include "base/fd.h"

namespace agentbox {

// Frames over a Unix stream socket, between a host and a keeper. After a failure it stays broken.
// One thread at a time.
class KeeperLink {
 public:
  enum class Frame : uint8_t {
    kCall,
    kPiece,  // Of a stream, during a call. Towards the callee, an empty one is the last.
    kAbort,  // In place of that last one.
    kReply,
  };

  static absl::StatusOr<std::array<UniqueFd, 2>> Pair();
  explicit KeeperLink(UniqueFd socket) : socket_(std::move(socket)) {}

  // The process at the other end of a socket; nothing if that cannot be told.
  static std::optional<ucred> PeerOf(int socket);

  // The next client of a listener. Not valid if there is none, or it is another user.
  static UniqueFd AcceptOwn(int listener);

  // Small frames wait for Flush or Receive, so that they go together.
  void Send(Frame frame, std::string_view bytes);
  // It goes with the next frame.
  void Pass(UniqueFd fd) { outgoing_fds_.push_back(std::move(fd)); }
  void Flush();
  // Nothing if it is broken. `bytes` is valid until the next call.
  std::optional<Frame> Receive(std::string_view& bytes);
  // The oldest that came and has not been taken.
  UniqueFd TakeFd();

  void Break() { broken_ = true; }
  bool broken() const { return broken_; }
  int fd() const { return socket_.get(); }

 private:
  bool Fill(size_t bytes);

  UniqueFd socket_;
  bool broken_ = false;
  std::string outgoing_;
  std::vector<UniqueFd> outgoing_fds_;
  std::string incoming_;
  size_t taken_ = 0;
  std::deque<UniqueFd> incoming_fds_;
};

}  // namespace agentbox
