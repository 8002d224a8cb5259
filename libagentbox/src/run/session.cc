#include "agentbox/session.h"

#include "base/error.h"
#include "run/session_impl.h"

namespace agentbox {

Session::Session(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

absl::StatusOr<std::unique_ptr<Session::Impl>> Session::Impl::Open(
    std::shared_ptr<const Runs::Context> context, const SessionOptions& options,
    RunObserver observer) {
  ABX_RETURN_IF_ERROR(context->state.Create());
  ABX_RETURN_IF_ERROR(context->CheckReady());
  ABX_ASSIGN_OR_RETURN(Policy policy, Policy::Resolve(*context, options.grants));
  ABX_ASSIGN_OR_RETURN(SessionPlan plan,
                       SessionPlan::Make(*context, "session", options, std::move(policy)));
  ABX_ASSIGN_OR_RETURN(auto session,
                       Begin(std::move(context), std::move(plan), std::move(observer)));
  if (absl::Status prepared = session->Prepare(); !prepared.ok()) {
    const absl::Status finished = session->Finish(prepared).status();
    return finished.ok() ? prepared : finished;
  }
  return session;
}

absl::StatusOr<Session> Runs::Open(const SessionOptions& options, RunObserver observer) const {
  ABX_ASSIGN_OR_RETURN(auto session, Session::Impl::Open(context_, options, std::move(observer)));
  return Session(std::move(session));
}

const std::string& Session::id() const { return impl_->id(); }
// NOLINTNEXTLINE(bugprone-unchecked-optional-access): only an exec has none.
const Actor& Session::agent() const { return *impl_->agent(); }
Toolbox Session::tools() const { return impl_->attendant().tools(); }
const fs::path& Session::workspace() const { return impl_->workspace(); }

absl::StatusOr<CommandResult> Session::Run(const Command& command) const {
  BoxSpec box = impl_->NewBox();
  box.argv = command.argv;
  for (const auto& [name, value] : command.env) box.env[name] = value;
  if (!command.directory.empty()) box.directory /= command.directory;
  box.limits.timeout = command.timeout.value_or(box.limits.timeout);
  box.terminal = command.terminal;
  if (!command.input.empty()) box.input.kind = Input::Kind::kWritten;
  if (command.input_fd >= 0) box.input = {.kind = Input::Kind::kDescriptor, .fd = command.input_fd};
  return impl_->Run({.role = "command",
                     .spec = std::move(box),
                     .input = command.input,
                     .capture = command.capture});
}

absl::Status Session::Record(std::string_view kind, std::string_view json, Source source) const {
  if (kind.empty()) return Invalid("an event needs a kind");
  ABX_ASSIGN_OR_RETURN(const Json data, Json::Parse(json));
  return impl_->Record(Cat("host.", kind), data, source);
}

absl::Status Session::AddUsage(const Usage& usage) const { return impl_->AddUsage(usage); }
void Session::Resize(TerminalSize size) const { impl_->executor().Resize(size); }
void Session::Cancel() const { impl_->executor().Cancel(); }
absl::StatusOr<RunResult> Session::Finish() const { return impl_->Finish(std::nullopt); }

}  // namespace agentbox
