#include "wire/holder.h"

#include <sys/socket.h>

#include <stdexcept>

#include "base/thread.h"

namespace agentbox {
namespace {

using AudienceCalls =
    Remote<&Audience::OnProgress, &Audience::OnOutput, &Audience::OnEvent, &Audience::Approve>;

// An observer fails by throwing, which the library's own calls of it turn into an error again.
void ThrowAsTheHostDid(const absl::Status& status, const KeeperLink& link) {
  if (status.ok() || link.broken()) return;
  const std::string_view message(status.message().data(), status.message().size());
  throw std::runtime_error(Cat(message.substr(message.find(": ") + 2)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Audience>> Audience::Create(RunObserver observer, Hold& hold) {
  hold = {.progress = !!observer.on_progress,
          .output = !!observer.on_output,
          .events = !!observer.on_event,
          .approves = !!observer.approve};
  auto audience = std::make_unique<Audience>(std::move(observer));
  for (const bool news : {true, false}) {
    if (!news && !hold.approves) break;
    ABX_LET(auto ends, KeeperLink::Pair());
    (news ? hold.news : hold.approvals) = std::move(ends[1]);
    KeeperLink& link = audience->links_[news ? 0 : 1].emplace(std::move(ends[0]));
    if (news && !hold.progress && !hold.output && !hold.events) continue;
    ABX_LET(audience->threads_.emplace_back(), StartThread([self = audience.get(), &link] {
              while (AudienceCalls::ServeOne(link, std::tie(*self), {})) continue;
            }));
  }
  return audience;
}

Audience::~Audience() {
  for (const std::optional<KeeperLink>& link : links_) {
    if (link) shutdown(link->fd(), SHUT_RDWR);
  }
}

absl::Status Audience::OnProgress(const Progress& progress) {
  return CallHost(observer_.on_progress, progress);
}

absl::Status Audience::OnOutput(Channel channel, const std::string& bytes) {
  return CallHost(observer_.on_output, channel, bytes);
}

absl::Status Audience::OnEvent(const Event& event) { return CallHost(observer_.on_event, event); }

absl::StatusOr<bool> Audience::Approve(const std::string& host, uint16_t port) {
  return observer_.approve(host, port);
}

template <auto kMethod>
void SessionHolder::Tell(const auto&... arguments) {
  const std::lock_guard lock(news_mutex_);
  ThrowAsTheHostDid(AudienceCalls::Call<kMethod>(news_, arguments...), news_);
}

bool SessionHolder::Ask(std::string_view host, uint16_t port) {
  const std::lock_guard lock(approvals_mutex_);
  const absl::StatusOr<bool> answer =
      AudienceCalls::Call<&Audience::Approve>(approvals_, Cat(host), port);
  ThrowAsTheHostDid(answer.status(), approvals_);
  return answer.value_or(false);
}

void SessionHolder::HangUp() const {
  for (const int link : {news_.fd(), approvals_.fd()}) shutdown(link, SHUT_RDWR);
}

uint64_t SessionHolder::pid() const {
  return static_cast<uint64_t>(KeeperLink::PeerOf(fd()).value_or(ucred()).pid);
}

RunObserver SessionHolder::Observer(
    const Hold& hold, const std::function<std::shared_ptr<SessionHolder>()>& current) {
  RunObserver observer;
  observer.on_progress = [current](const Progress& progress) {
    if (const auto holder = current(); holder && holder->wants_.progress)
      holder->Tell<&Audience::OnProgress>(progress);
  };
  observer.on_output = [current](Channel channel, std::string_view bytes) {
    if (const auto holder = current(); holder && holder->wants_.output)
      holder->Tell<&Audience::OnOutput>(channel, Cat(bytes));
  };
  // To have either of these at all changes what the session does.
  if (hold.events) {
    observer.on_event = [current](const Event& event) {
      if (const auto holder = current(); holder && holder->wants_.events)
        holder->Tell<&Audience::OnEvent>(event);
    };
  }
  if (hold.approves) {
    observer.approve = [current](std::string_view host, uint16_t port) {
      const auto holder = current();
      return holder && holder->wants_.approves && holder->Ask(host, port);
    };
  }
  return observer;
}

}  // namespace agentbox
