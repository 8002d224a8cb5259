#include "session/live_processes.h"

#include <csignal>

namespace agentbox {
namespace {

constexpr size_t kRememberedProcesses = 256;
constexpr size_t kMaxShellScriptBytes = size_t{1} << 20;
// A shepherd kills after two seconds.
constexpr absl::Duration kLongestEnd = absl::Seconds(3);

absl::Status CheckTimeout(std::optional<absl::Duration> timeout) {
  return timeout && *timeout <= absl::ZeroDuration()
             ? Invalid("a time limit must be more than zero; leave it out for none")
             : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<LiveCommand>> LiveProcesses::Enrol(const Strings& argv,
                                                                  LiveCommand::Options options) {
  ABX_LET(options.info.id, session_.executor().Enrol());
  if (ending_) return AlreadyFinished();
  options.info.line = CommandLine(session_.recorder().redactor(), argv, kMaxCommandBytes);
  options.info.started = absl::Now();
  return std::make_shared<LiveCommand>(session_.recorder(), options);
}

absl::Status LiveProcesses::RecordStart(const LiveCommand& command, const BoxSpec& spec,
                                        const BoxSetup& setup) {
  const ProcessInfo& info = command.info();
  return session_.recorder().events().Append(CommandStarted{
      info.id, Role::kCommand, {info.line}, session_.executor().Describe(spec, setup)});
}

void LiveProcesses::Remember(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  entries_[entry.command->info().id] = entry;
  std::erase_if(carriers_, [](const auto& carrier) { return carrier->done().stopped(); });
  if (entries_.size() <= kRememberedProcesses) return;
  // One in the foreground has a caller who is about to ask, and one with a carrier can be ended.
  std::vector<uint64_t> old;
  for (const auto& [id, each] : entries_) {
    const std::shared_ptr<ProcessCarrier> carrier = each.carrier.lock();
    if (each.command->ended() && !each.command->in_foreground() &&
        (!carrier || &carrier->main() != each.command.get()))
      old.push_back(id);
  }
  for (size_t i = 0; i + kRememberedProcesses < old.size(); ++i) entries_.erase(old[i]);
}

absl::StatusOr<uint64_t> LiveProcesses::Launch(const BoxSpec& spec, UniqueFd input,
                                               LiveCommand::Options options) {
  ABX_TRY(ValidateSpec(spec));
  const std::shared_lock starting(starting_);
  ABX_LET(const auto command, Enrol(spec.argv, std::move(options)));
  ABX_LET(const auto running, sandbox_.Current());
  const auto carrier =
      std::make_shared<ProcessCarrier>(running, session_.executor(), session_.recorder(), command);
  ABX_TRY(carrier->Start(spec, std::move(input),
                         [&] { return RecordStart(*command, spec, running->setup); }));
  Remember({command, carrier});
  const std::lock_guard lock(mutex_);
  carriers_.push_back(carrier);
  return command->info().id;
}

absl::StatusOr<uint64_t> LiveProcesses::Start(const Command& command, UniqueFd input,
                                              bool in_foreground) {
  ABX_TRY(CheckTimeout(command.timeout));
  const auto grants = sandbox_.HoldGrants();
  ABX_LET(BoxRequest request, session_.RequestFor(command));
  BoxSpec& spec = request.spec;
  spec.input = {in_foreground ? Input::Kind::kNone : Input::Kind::kWritten};
  if (input) spec.input = {Input::Kind::kDescriptor, input.get()};
  const bool timed = in_foreground || command.timeout;
  return Launch(spec, std::move(input),
                {.capture = command.capture,
                 .timeout = timed ? spec.limits.timeout : absl::InfiniteDuration(),
                 .spool = in_foreground ? fs::path() : session_.directory().path()});
}

absl::StatusOr<uint64_t> LiveProcesses::OpenShell(const Command& command) {
  const auto grants = sandbox_.HoldGrants();
  ABX_LET(BoxRequest request,
          session_.RequestFor({.env = command.env, .directory = command.directory}));
  request.spec.argv = {ShellOf(request.spec), "-s"};
  request.spec.input = {Input::Kind::kWritten};
  // What its jobs print between commands can be read from the shell itself.
  return Launch(request.spec, {},
                {.info = {.is_shell = true}, .spool = session_.directory().path()});
}

absl::StatusOr<uint64_t> LiveProcesses::StartInShell(uint64_t shell, const ShellCommand& command,
                                                     bool in_foreground) {
  ABX_TRY(CheckTimeout(command.timeout));
  ABX_TRY(session_.machine().CheckBudgets(command.timeout, std::nullopt));
  if (Contains(command.script, {"\0", 1})) return Invalid("the command holds a NUL byte");
  if (command.script.size() > kMaxShellScriptBytes)
    return TooLarge("the command is larger than the limit of 1 MiB; write it to a file");
  ABX_LET(const Entry host, Find(shell));
  if (!host.command->info().is_shell) return Invalid("process ", shell, " is not a shell");
  const std::shared_ptr<ProcessCarrier> carrier = host.carrier.lock();
  if (!carrier) return Unready("shell ", shell, " has ended; open a new one");
  const BoxSpec spec = session_.NewBox();
  const absl::Duration usual = in_foreground ? spec.limits.timeout : absl::InfiniteDuration();
  std::shared_lock starting(starting_);
  ABX_LET(const auto given,
          Enrol({"eval", command.script},
                {.capture = command.capture,
                 .timeout = command.timeout.value_or(usual),
                 .spool = in_foreground ? fs::path() : session_.directory().path()}));
  // A shell that does not read must not keep the session from ending.
  starting.unlock();
  ABX_TRY(carrier->Give(given, command.script,
                        [&] { return RecordStart(*given, spec, carrier->setup()); }));
  Remember({given, carrier});
  return given->info().id;
}

absl::StatusOr<std::vector<ProcessInfo>> LiveProcesses::List() {
  const std::lock_guard lock(mutex_);
  std::vector<ProcessInfo> running;
  for (const auto& [id, entry] : entries_) {
    if (!entry.command->ended()) running.push_back(entry.command->info());
  }
  return running;
}

absl::StatusOr<LiveProcesses::Entry> LiveProcesses::Find(uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found != entries_.end()) return found->second;
  return NotFound("the session has no process ", id, ", or it ended long ago");
}

absl::StatusOr<std::shared_ptr<ProcessCarrier>> LiveProcesses::Running(uint64_t id) {
  ABX_LET(const Entry entry, Find(id));
  std::shared_ptr<ProcessCarrier> carrier = entry.carrier.lock();
  if (!carrier || entry.command->ended()) return Unready("process ", id, " has ended");
  if (carrier->main().info().is_shell)
    return Unready("process ", id,
                   " belongs to a shell, and can only be ended; start it by itself");
  return carrier;
}

absl::StatusOr<CommandResult> LiveProcesses::Wait(uint64_t id, absl::Duration patience,
                                                  const StopToken& stop) {
  ABX_LET(const Entry entry, Find(id));
  absl::StatusOr<CommandResult> result = entry.command->Wait(Deadline::After(patience, stop));
  const bool waiting = absl::IsDeadlineExceeded(result.status()) || stop.stopped();
  if (waiting) return result;
  if (const std::lock_guard lock(mutex_); entry.command->in_foreground()) entries_.erase(id);
  ABX_TRY(session_.recorder().DeliverEvents());
  return result;
}

absl::StatusOr<OutputPiece> LiveProcesses::Read(uint64_t id, absl::Duration patience,
                                                const StopToken& stop) {
  ABX_LET(const Entry entry, Find(id));
  return entry.command->Read(Deadline::After(patience, stop));
}

absl::Status LiveProcesses::Write(uint64_t id, const std::string& bytes) {
  ABX_LET(const auto carrier, Running(id));
  return carrier->streams().Write(bytes);
}

absl::Status LiveProcesses::CloseInput(uint64_t id) {
  ABX_LET(const auto carrier, Running(id));
  carrier->streams().CloseInput();
  return absl::OkStatus();
}

absl::Status LiveProcesses::Signal(uint64_t id, int signal) {
  if (signal < 1 || signal >= NSIG) return Invalid("there is no signal ", signal);
  ABX_LET(const auto carrier, Running(id));
  ABX_TRY(session_.recorder().events().Queue(SignalSent{id, signal}));
  carrier->Signal(signal);
  return absl::OkStatus();
}

absl::Status LiveProcesses::Resize(uint64_t id, TerminalSize size) {
  ABX_LET(const auto carrier, Running(id));
  carrier->streams().Resize(size);
  return absl::OkStatus();
}

absl::Status LiveProcesses::End(uint64_t id, bool at_once) {
  ABX_LET(const Entry entry, Find(id));
  if (const auto carrier = entry.carrier.lock()) carrier->End(*entry.command, at_once);
  return absl::OkStatus();
}

void LiveProcesses::EndAll() {
  std::unique_lock starting(starting_);
  ending_ = true;
  starting.unlock();
  std::unique_lock lock(mutex_);
  const auto carriers = carriers_;
  lock.unlock();
  for (const auto& carrier : carriers) carrier->End();
  const absl::Time limit = absl::Now() + kLongestEnd;
  for (const auto& carrier : carriers) Deadline{carrier->gone(), limit}.Pause(kLongestEnd);
}

void LiveProcesses::Join() {
  std::unique_lock lock(mutex_);
  const auto carriers = std::exchange(carriers_, {});
  lock.unlock();
  for (const auto& carrier : carriers) Deadline{carrier->done()}.Pause(absl::InfiniteDuration());
}

}  // namespace agentbox
