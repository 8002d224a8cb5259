#pragma once

// What the library and the box helper say to each other. The helper is a separate small program, so
// this header stands alone.

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace agentbox::protocol {

// The helper's first argument. It changes whenever this file does.
inline constexpr std::string_view kVersion = "protocol-3";
inline constexpr std::string_view kToolSocketPath = "/run/agentbox/door/mcp.sock";
// Where the stand-ins for covered files are kept. The box cannot open it.
inline constexpr const char* kCoversPath = "/run/agentbox/covers";

// The descriptors that the helper starts with. 1 and 2 take its own and bwrap's complaints.
inline constexpr int kControlFd = 3;  // Messages. The box dies when the other end closes.
inline constexpr int kLaunchFd = 4;   // The launch file.
inline constexpr int kStdinFd = 5;    // The command's three streams.
inline constexpr int kSocketsFd = 8;  // Each message asks init for a socket inside the box.
inline constexpr int kHelperFd = 9;   // The helper's own program, if it is not installed.
inline constexpr int kFirstFileFd = 10;

inline constexpr unsigned kBoxUser = 1000;

// The launch file is a series of NUL-terminated records, each starting with one of these. It
// carries what must not show in a command line.
enum class Record : char {
  kArgument = 'a',
  kVariable = 'e',
  kDirectory = 'd',
  kPort = 'p',
  kMount = 'm',     // "DEVICE INODE PATH": what must be at PATH.
  kCgroup = 'g',    // A directory to remove once the box is gone.
  kTerminal = 't',  // "ROWS COLUMNS"
  kProcesses = 'n',
  kCpu = 'c',  // One of those to keep to. With none, all.
  kNoOpenat2 = 'o',
  kWatch = 'w',
  kTrace = 'f',
};

enum class Kind : int32_t {
  // From the helper.
  kFailed,     // `value` is an errno, `text` the step.
  kListeners,  // The DNS socket, then the listeners.
  kReady,      // /proc, /tmp, the mount namespace and, if asked for, the terminal's master.
  kWatcher,    // The seccomp listener.
  kEnded,      // `value` is the command's wait status.
  kSocket,
  // To the helper.
  kGo,  // The cgroup files to join.
  kSignal,
  kTerminate,
};

// A list of mounts is a series of: one of these, a path, NUL, a size, NUL, and that many bytes.
enum class Cover : char {
  kPin = 'p',       // It cannot be renamed or removed.
  kReadOnly = 'r',  // Nor changed.
  kHide = 'h',      // Nor opened.
  kReplace = 'c',   // It reads as the bytes.
  kScratch = 's',   // The same, but it takes writes, which are lost.
};

struct Message {
  Kind kind = Kind::kFailed;
  int32_t value = 0;
  std::array<char, 248> text{};
};

inline constexpr size_t kMaxFds = 160;

inline bool Send(int socket, Message message, std::span<const int> fds = {}) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
  iovec data{&message, sizeof(message)};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (fds.size() > kMaxFds) return false;
  if (!fds.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(fds.size_bytes());
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  ssize_t sent = 0;
  while ((sent = sendmsg(socket, &header, MSG_NOSIGNAL)) < 0 && errno == EINTR) continue;
  return sent == sizeof(message);
}

// The caller owns `fds`, whatever the result. False once the other end has gone.
inline bool Receive(int socket, Message& message, std::vector<int>& fds) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
  iovec data{&message, sizeof(message)};
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  ssize_t size = 0;
  // A peer that closed with our message unread reports a reset first, and its own messages after.
  while ((size = recvmsg(socket, &header, MSG_CMSG_CLOEXEC)) < 0 &&
         (errno == EINTR || errno == ECONNRESET)) {
    continue;
  }
  fds.clear();
  if (const cmsghdr* rights = size < 0 ? nullptr : CMSG_FIRSTHDR(&header)) {
    fds.resize((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    if (!fds.empty()) std::memcpy(fds.data(), CMSG_DATA(rights), fds.size() * sizeof(int));
  }
  message.text.back() = '\0';
  return size == sizeof(message) && (header.msg_flags & MSG_CTRUNC) == 0;
}

}  // namespace agentbox::protocol
