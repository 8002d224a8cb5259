#include "run/run_impl.h"

namespace agentbox {

Run::Run(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Run::Run(Run&& other) noexcept = default;
Run& Run::operator=(Run&& other) noexcept = default;
Run::~Run() = default;

const std::string& Run::id() const { return impl_->id; }
const std::optional<Actor>& Run::agent() const { return impl_->agent; }
bool Run::interactive() const { return impl_->interactive; }
absl::StatusOr<RunResult> Run::Wait() const { return std::shared_future(impl_->result).get(); }
absl::Status Run::Notify(std::string_view json) const { return impl_->Notify(Cat(json)); }
absl::Status Run::Detach() const { return impl_->Detach(); }
void Run::Cancel() const { impl_->Cancel(); }
void Run::Resize(TerminalSize size) const { impl_->Resize(size); }

bool Run::WaitFor(absl::Duration patience) const {
  const auto wait = absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365)));
  return std::shared_future(impl_->result).wait_for(wait) == std::future_status::ready;
}

}  // namespace agentbox
