#include "box/streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace agentbox {
namespace {

constexpr size_t kMaxPendingBytes = size_t{1} << 20;
constexpr size_t kPieceBytes = size_t{64} << 10;

UniqueFd Duplicate(int fd) { return UniqueFd(fcntl(fd, F_DUPFD_CLOEXEC, 3)); }

}  // namespace

absl::StatusOr<std::unique_ptr<Streams>> Streams::Create(const Input& input) {
  ABX_LET(Flag wake, Flag::Create());
  std::unique_ptr<Streams> streams(new Streams(std::move(wake)));
  for (size_t stream = 0; stream < 3; ++stream) {
    ABX_LET(Pipe pipe, Pipe::Create());
    UniqueFd& ours = stream == 0 ? streams->to_box_ : streams->from_box_[stream - 1];
    ours = std::move(stream == 0 ? pipe.write : pipe.read);
    streams->box_ends_[stream] = std::move(stream == 0 ? pipe.read : pipe.write);
    SetNonBlocking(ours.get());
  }
  streams->closed_ = input.kind == Input::Kind::kNone;
  if (input.kind == Input::Kind::kDescriptor) {
    if (fcntl(input.fd, F_GETFD) < 0) return Errno("use descriptor ", input.fd, " as input");
    streams->source_ = input.fd;
  }
  return streams;
}

std::array<int, 3> Streams::box_ends() const {
  return {box_ends_[0].get(), box_ends_[1].get(), box_ends_[2].get()};
}

absl::Status Streams::Connect(UniqueFd terminal) {
  box_ends_ = {};
  if (!terminal) return absl::OkStatus();
  terminal_ = std::move(terminal);
  SetNonBlocking(terminal_.get());
  to_box_ = Duplicate(terminal_.get());
  from_box_ = {Duplicate(terminal_.get()), UniqueFd()};
  return to_box_ && from_box_[0] ? absl::OkStatus() : Errno("use the box's terminal");
}

absl::Status Streams::Pump(const OnOutput& on_output) {
  absl::Status status = PumpUntilEnd(on_output);
  const std::lock_guard lock(mutex_);
  closed_ = true;
  pending_.clear();
  to_box_.Reset();
  drained_.notify_all();
  return status;
}

Streams::Wants Streams::CurrentWants() {
  const std::lock_guard lock(mutex_);
  if (finished_) return {};
  return {.source = pending_.empty() && !closed_, .box_input = !pending_.empty(), .to_wait = true};
}

absl::Status Streams::PumpUntilEnd(const OnOutput& on_output) {
  std::vector<char> buffer(kPieceBytes);
  while (true) {
    FeedBox();
    const Wants wants = CurrentWants();
    std::array<pollfd, 5> polls = {{{from_box_[0].get(), POLLIN, 0},
                                    {from_box_[1].get(), POLLIN, 0},
                                    {wants.source ? source_ : -1, POLLIN, 0},
                                    {wants.box_input ? to_box_.get() : -1, POLLOUT, 0},
                                    {wake_.fd(), POLLIN, 0}}};
    const int ready =
        Retry([&] { return poll(polls.data(), polls.size(), wants.to_wait ? -1 : 0); });
    if (ready < 0) return Errno("wait for the box's output");
    if (ready == 0) return absl::OkStatus();
    if (polls[4].revents != 0) wake_.Lower();
    if (polls[2].revents != 0) ReadSource();
    for (size_t i = 0; i < from_box_.size(); ++i) {
      if (polls[i].revents == 0) continue;
      const ssize_t size = read(polls[i].fd, buffer.data(), buffer.size());
      if (size > 0) {
        ABX_TRY(on_output(i == 0 ? Channel::kStdout : Channel::kStderr,
                          {buffer.data(), static_cast<size_t>(size)}));
      } else if (size == 0 || errno != EAGAIN) {
        from_box_[i].Reset();
      }
    }
  }
}

void Streams::ReadSource() {
  std::string piece(kPieceBytes, '\0');
  const ssize_t size = read(source_, piece.data(), piece.size());
  const std::lock_guard lock(mutex_);
  if (size > 0) pending_.append(piece, 0, static_cast<size_t>(size));
  if (size == 0 || (size < 0 && errno != EAGAIN)) closed_ = true;
}

void Streams::FeedBox() {
  const std::lock_guard lock(mutex_);
  if (!to_box_) return;
  if (!pending_.empty()) {
    const ssize_t size = write(to_box_.get(), pending_.data(), pending_.size());
    const bool broken = size < 0 && errno != EAGAIN;
    closed_ = closed_ || broken;
    pending_.erase(0, broken ? pending_.size() : static_cast<size_t>(std::max<ssize_t>(size, 0)));
    drained_.notify_all();
  }
  if (!closed_ || !pending_.empty()) return;
  // A terminal has no end to close; Ctrl-D stands for it.
  if (terminal_ && write(to_box_.get(), "\4", 1) < 0 && errno == EAGAIN) return;
  to_box_.Reset();
}

void Streams::Finish() {
  const std::lock_guard lock(mutex_);
  finished_ = true;
  wake_.Raise();
}

absl::Status Streams::Write(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  do {
    drained_.wait(lock, [this] { return closed_ || pending_.size() < kMaxPendingBytes; });
    if (closed_) return Unready("the command's input is closed");
    const std::string_view piece = bytes.substr(0, kPieceBytes);
    pending_ += piece;
    bytes.remove_prefix(piece.size());
    wake_.Raise();
  } while (!bytes.empty());
  return absl::OkStatus();
}

void Streams::CloseInput() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  wake_.Raise();
}

void Streams::Resize(TerminalSize size) const {
  const winsize window{.ws_row = size.rows, .ws_col = size.columns};
  if (terminal_) ioctl(terminal_.get(), TIOCSWINSZ, &window);
}

}  // namespace agentbox
