#pragma once

// What the library and a file worker say to each other. The worker is a process of the sandbox, so
// every path and link resolves there. It takes one request at a time.

#include <cstdint>
#include <string>

#include "base/passing.h"

namespace agentbox::protocol {

inline constexpr size_t kFilePieceBytes = size_t{64} << 10;

enum class FileOp : uint8_t {
  kRead,
  kWrite,  // Parts follow it. `flag` appends.
  kList,
  kStat,    // `flag` follows a link.
  kRemove,  // `flag` takes a whole tree.
  kRename,
  kMakeDirectory,
  kLink,   // `other` is what the link holds.
  kWatch,  // After one empty part, each has FileNews letters, each with a name and NUL.
};

// It is followed by `path`, NUL, `other`, NUL.
struct FileRequest {
  FileOp op = FileOp::kRead;
  bool flag = false;
  int32_t mode = -1;  // If negative, as open(2) would have it.
};

// The head of each part of a file, a listing or an answer.
struct FilePart {
  bool more = false;
  int32_t error = 0;  // An errno, in the last part.
};

// In a listing, each is followed by its name, NUL, a link's target, NUL.
struct FileFacts {
  uint64_t size = 0;
  int64_t modified = 0;  // In nanoseconds.
  uint64_t mode = 0;
};

enum class FileNews : char { kCreated = 'c', kModified = 'm', kRemoved = 'r', kMissed = 'x' };

template <typename Head>
std::string Framed(const Head& head, std::string_view rest) {
  return std::string(reinterpret_cast<const char*>(&head), sizeof(head)).append(rest);
}

// Takes a head from the start of `bytes`.
template <typename Head>
bool Unframe(std::string_view& bytes, Head& head) {
  if (bytes.size() < sizeof(head)) return false;
  bytes.copy(reinterpret_cast<char*>(&head), sizeof(head));
  bytes.remove_prefix(sizeof(head));
  return true;
}

// Takes what comes before the next NUL.
inline std::string TakeText(std::string_view& bytes) {
  std::string text(bytes.substr(0, bytes.find('\0')));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  return text;
}

// One message after another, each with a head.
class FileSocket {
 public:
  explicit FileSocket(int fd) : fd_(fd) {}

  template <typename Head>
  bool Send(const Head& head, std::string_view rest = {}) const {
    return SendWithFds(fd_, Framed(head, rest)) > 0;
  }
  // `rest` is valid until the next call.
  template <typename Head>
  bool Receive(Head& head, std::string_view& rest) {
    std::vector<int> none;
    const ssize_t size = ReceiveWithFds(fd_, buffer_, none);
    rest = {buffer_.data(), size < 0 ? 0 : static_cast<size_t>(size)};
    return Unframe(rest, head);
  }

 private:
  int fd_;
  std::vector<char> buffer_ = std::vector<char>(2 * kFilePieceBytes);
};

}  // namespace agentbox::protocol
