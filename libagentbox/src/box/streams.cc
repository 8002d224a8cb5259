#include "box/streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace agentbox {
namespace {

constexpr size_t kMaxPendingBytes = size_t{1} << 20;
constexpr size_t kPieceBytes = size_t{64} << 10;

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
  std::array<pollfd, 2> nothing = {{{-1, 0, 0}, {-1, 0, 0}}};
  absl::Status status;
  while (status.ok() && !IsFinished()) status = Step(on_output, nothing, absl::InfiniteFuture());
  if (status.ok()) status = Flush(on_output);
  EndInput();
  return status;
}

bool Streams::IsFinished() {
  const std::lock_guard lock(mutex_);
  return finished_;
}

void Streams::EndInput() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  pending_.clear();
  to_box_.Reset();
  drained_.notify_all();
}

absl::Status Streams::Step(const OnOutput& on_output, std::array<pollfd, 2>& also,
                           absl::Time until) {
  FeedBox();
  std::unique_lock lock(mutex_);
  std::array<pollfd, 7> polls = {{{from_box_[0].get(), POLLIN, 0},
                                  {from_box_[1].get(), POLLIN, 0},
                                  {pending_.empty() && !closed_ ? source_ : -1, POLLIN, 0},
                                  {pending_.empty() ? -1 : to_box_.get(), POLLOUT, 0},
                                  {wake_.fd(), POLLIN, 0},
                                  also[0],
                                  also[1]}};
  lock.unlock();
  const absl::Status waited = Deadline{.at = until}.Poll(polls);
  also = {polls[5], polls[6]};
  if (!waited.ok()) return absl::IsDeadlineExceeded(waited) ? absl::OkStatus() : waited;
  if (polls[4].revents != 0) wake_.Lower();
  if (polls[2].revents != 0) ReadSource();
  for (size_t i = 0; i < from_box_.size(); ++i) {
    if (polls[i].revents != 0) ABX_TRY(ReadOutput(i, on_output).status());
  }
  return absl::OkStatus();
}

absl::Status Streams::Flush(const OnOutput& on_output) {
  for (size_t i = 0; i < from_box_.size(); ++i) {
    // No more than a pipe can hold, since another process may go on writing.
    const int held = from_box_[i] ? fcntl(from_box_[i].get(), F_GETPIPE_SZ) : 0;
    size_t left = held < 0 ? kMaxPendingBytes : static_cast<size_t>(held);
    while (from_box_[i] && left > 0) {
      ABX_LET(const size_t size, ReadOutput(i, on_output));
      left = size == 0 ? 0 : left - std::min(left, size);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> Streams::ReadOutput(size_t stream, const OnOutput& on_output) {
  std::array<char, kPieceBytes> buffer;
  const ssize_t size = read(from_box_[stream].get(), buffer.data(), buffer.size());
  if (size == 0 || (size < 0 && errno != EAGAIN)) from_box_[stream].Reset();
  if (size <= 0) return 0;
  ABX_TRY(on_output(stream == 0 ? Channel::kStdout : Channel::kStderr,
                    {buffer.data(), static_cast<size_t>(size)}));
  return static_cast<size_t>(size);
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
