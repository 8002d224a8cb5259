#include "base/file_watch.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/passing.h"
#include "base/thread.h"

namespace agentbox {

constexpr absl::Duration kShortWhile = absl::Milliseconds(25);

// The last close of an inotify descriptor sleeps for some 15 ms, as long as a short command takes.
// Left in a socket that only itself refers to, it is closed by the kernel's garbage collector.
Inotify::~Inotify() {
  std::array<int, 2> ends{};
  if (!fd_ || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  const UniqueFd sender(ends[0]);
  const UniqueFd receiver(ends[1]);
  SendWithFds(sender.get(), "", std::array{fd_.get(), receiver.get()});
  fd_.Reset();
}

FileWatch& FileWatch::Add(const fs::path& path, uint32_t events) {
  if (!inotify_) inotify_.emplace();
  blind_ |= inotify_add_watch(inotify_->get(), path.c_str(), events) < 0;
  return *this;
}

absl::Status FileWatch::Await(const Deadline& deadline, int also) const {
  const int changes = inotify_ ? inotify_->get() : -1;
  std::array<pollfd, 2> polls = {{{changes, POLLIN, 0}, {also, POLLIN, 0}}};
  const absl::Status waited = (blind_ ? deadline.Within(kShortWhile) : deadline).Poll(polls);
  for (std::array<char, 4096> events; read(changes, events.data(), events.size()) > 0;) {
  }
  if (waited.ok()) return waited;
  // If the wait itself failed, its caller would spin.
  if (!absl::IsDeadlineExceeded(waited)) deadline.Pause(kShortWhile);
  return deadline.Check();
}

absl::StatusOr<UniqueFd> LockFile(const fs::path& path, const Deadline& deadline) {
  if (absl::StatusOr<UniqueFd> lock = TryLockFile(path); !lock.ok() || *lock) return lock;
  ABX_TRY(deadline.Check());
  return Abandonable<UniqueFd>([path] { return LockFile(path); }, deadline);
}

}  // namespace agentbox
