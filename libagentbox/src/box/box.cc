#include "agentbox/box.h"

#include "base/error.h"
#include "box/disk_watch.h"
#include "box/supervisor.h"

namespace agentbox {

int Outcome::exit_status() const {
  switch (ending) {
    case Ending::kExited:
      return code;
    case Ending::kSignaled:
      return 128 + code;
    case Ending::kTimedOut:
      return 124;
    case Ending::kCancelled:
      return 130;
    case Ending::kOverLimit:
      break;
  }
  return 137;
}

std::string Outcome::Describe() const {
  const std::string_view full = limit == "tmp" ? ", with /tmp full (box.tmp)" : "";
  switch (ending) {
    case Ending::kExited:
      return Cat("exit status ", code, full);
    case Ending::kSignaled:
      return Cat("killed by signal ", code, full);
    case Ending::kTimedOut:
      return "timed out";
    case Ending::kCancelled:
      return "cancelled";
    case Ending::kOverLimit:
      break;
  }
  if (limit == "tokens") return "stopped by the token budget";
  if (limit == "disk") return Cat("over the disk limit (", kDiskEnforcer, ")");
  if (limit == "output") return "over the output limit";
  return Cat("over the ", limit, " limit (",
             limit == "memory" ? enforcement.memory : enforcement.pids, ")");
}

absl::StatusOr<Box> BoxAccess::Start(const BoxSpec& spec, const BoxPrivileges& privileges,
                                     BoxObserver observer) {
  ABX_ASSIGN_OR_RETURN(auto impl, Box::Impl::Start(spec, privileges, std::move(observer)));
  return Box(std::move(impl));
}

absl::StatusOr<Box> Box::Start(const BoxSpec& spec, BoxObserver observer) {
  return BoxAccess::Start(spec, {.private_paths = {DefaultStateDirectory()}}, std::move(observer));
}

Box::Box(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Box::Box(Box&& other) noexcept = default;
Box& Box::operator=(Box&& other) noexcept = default;
Box::~Box() = default;

absl::StatusOr<Outcome> Box::Wait() const { return impl_->Wait(); }
bool Box::WaitFor(absl::Duration patience) const { return impl_->WaitFor(patience); }
absl::Status Box::Write(std::string_view bytes) const { return impl_->streams().Write(bytes); }
void Box::CloseInput() const { impl_->streams().CloseInput(); }
void Box::Resize(TerminalSize size) const { impl_->streams().Resize(size); }
void Box::Signal(int signal) const { impl_->Signal(signal); }
void Box::Cancel() const { impl_->Cancel(); }

}  // namespace agentbox
