#include "run/gallery.h"

#include <unistd.h>

namespace agentbox {
namespace {

constexpr size_t kMaxShownBytes = size_t{64} << 10;

}  // namespace

void Viewer::TellEnd(const absl::StatusOr<RunResult>& result) {
  WireWriter reply(ending_);
  reply.Put(result);
  ending_.Send(KeeperLink::Frame::kReply, reply.bytes);
  ending_.Flush();
}

void Viewer::Dismiss() const {
  holder_->HangUp();
  shutdown(ending_.fd(), SHUT_RDWR);
}

std::shared_ptr<Viewer> Gallery::Current() {
  const std::lock_guard lock(viewer_mutex_);
  return viewer_;
}

RunObserver Gallery::Observer(RunObserver owner, const Hold& first) {
  to_viewer_ = SessionHolder::Observer(first, [this] {
    const std::shared_ptr<Viewer> viewer = Current();
    return viewer ? viewer->holder() : nullptr;
  });
  return {.on_progress =
              [this, own = std::move(owner.on_progress)](const Progress& progress) {
                if (own) own(progress);
                OnProgress(progress);
              },
          .on_output =
              [this, own = std::move(owner.on_output)](Channel channel, std::string_view bytes) {
                if (own) own(channel, bytes);
                OnOutput(channel, bytes);
              },
          .on_event = owner.on_event ? std::move(owner.on_event) : to_viewer_.on_event,
          .approve = owner.approve ? std::move(owner.approve) : to_viewer_.approve};
}

void Gallery::NoteDrawingIn(const fs::path& file) {
  const std::lock_guard lock(mutex_);
  drawn_ = file;
}

void Gallery::Remember(Shown shown) {
  shown_bytes_ += sizeof(Shown) + shown_.emplace_back(std::move(shown)).text.size();
  for (; shown_bytes_ > kMaxShownBytes && shown_.size() > 1; shown_.pop_front())
    shown_bytes_ -= sizeof(Shown) + shown_.front().text.size();
}

void Gallery::OnProgress(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  if (progress.terminal) on_terminal_ = progress;
  if (progress.kind == Progress::Kind::kPhase && std::exchange(on_terminal_, std::nullopt))
    unlink(drawn_.c_str());
  if (!progress.terminal) Remember({.kind = progress.kind, .text = progress.text});
  to_viewer_.on_progress(progress);
}

void Gallery::OnOutput(Channel channel, std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (on_terminal_) {
    const std::string answers = screen_.Feed(bytes);
    if (!answers.empty() && !Current())
      send(keys_, answers.data(), answers.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (absl::Now() - touched_ > absl::Milliseconds(500)) {
      touched_ = absl::Now();
      WriteScratchFile(drawn_, "\n").IgnoreError();
    }
  } else {
    Remember({.kind = std::nullopt, .channel = channel, .text = Cat(bytes)});
  }
  to_viewer_.on_output(channel, bytes);
}

void Gallery::Admit(const std::shared_ptr<Viewer>& viewer) {
  // First, since one that has stopped reading keeps the lock.
  if (const std::shared_ptr<Viewer> before = Current()) before->Dismiss();
  const std::lock_guard lock(mutex_);
  if (const std::lock_guard seating(viewer_mutex_);
      const auto before = std::exchange(viewer_, viewer))
    before->Dismiss();
  for (const Shown& shown : shown_) {
    shown.kind ? to_viewer_.on_progress({*shown.kind, shown.text})
               : to_viewer_.on_output(shown.channel, shown.text);
  }
  if (on_terminal_) {
    to_viewer_.on_progress(*on_terminal_);
    to_viewer_.on_output(Channel::kStdout, screen_.Replay());
  }
  if (result_) viewer->TellEnd(*result_);
}

bool Gallery::Remove(const std::shared_ptr<Viewer>& viewer) {
  viewer->Dismiss();
  const std::lock_guard lock(viewer_mutex_);
  if (viewer_ != viewer) return false;
  viewer_.reset();
  return true;
}

void Gallery::End(const absl::StatusOr<RunResult>& result) {
  const std::lock_guard lock(mutex_);
  result_ = result;
  if (const std::shared_ptr<Viewer> viewer = Current()) viewer->TellEnd(result);
}

}  // namespace agentbox
