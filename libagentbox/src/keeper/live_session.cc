// The public handles of a live session. Each method is a call to its keeper.

#include "agentbox/live.h"
#include "keeper/client.h"

namespace agentbox {
namespace {

class KeptToolbox : public Toolbox::Impl {
 public:
  explicit KeptToolbox(std::shared_ptr<KeeperClient> client) : client_(std::move(client)) {}

  std::string List() override { return client_->Call<&KeptSession::ListTools>().value_or("[]"); }
  absl::StatusOr<std::string> Call(std::string_view name, std::string_view arguments) override {
    return client_->Call<&KeptSession::CallTool>(Cat(name), Cat(arguments));
  }
  absl::Status Serve(int input, int output) override {
    return client_->Call<&KeptSession::ServeTools>(Duplicate(input), Duplicate(output));
  }
  void Close() override { client_->Call<&KeptSession::CloseTools>().IgnoreError(); }

 private:
  std::shared_ptr<KeeperClient> client_;
};

// The keeper may have another working directory.
Strings FromHere(Strings paths) {
  for (std::string& path : paths) {
    std::error_code ignored;
    if (!path.starts_with('~')) path = fs::absolute(path, ignored);
  }
  return paths;
}

}  // namespace

LiveProcess::LiveProcess(std::shared_ptr<KeeperClient> client, uint64_t id)
    : client_(std::move(client)), id_(id) {}

absl::StatusOr<CommandResult> LiveProcess::Wait(absl::Duration patience) const {
  return client_->Call<&LiveProcesses::Wait>(id_, patience, StopToken());
}
absl::StatusOr<OutputPiece> LiveProcess::Read(absl::Duration patience) const {
  return client_->Call<&LiveProcesses::Read>(id_, patience, StopToken());
}
absl::Status LiveProcess::Write(std::string_view bytes) const {
  return client_->Call<&LiveProcesses::Write>(id_, Cat(bytes));
}
absl::Status LiveProcess::CloseInput() const {
  return client_->Call<&LiveProcesses::CloseInput>(id_);
}
absl::Status LiveProcess::Signal(int signal) const {
  return client_->Call<&LiveProcesses::Signal>(id_, signal);
}
absl::Status LiveProcess::Resize(TerminalSize size) const {
  return client_->Call<&LiveProcesses::Resize>(id_, size);
}
absl::Status LiveProcess::Terminate() const {
  return client_->Call<&LiveProcesses::End>(id_, false);
}
absl::Status LiveProcess::Kill() const { return client_->Call<&LiveProcesses::End>(id_, true); }

LiveShell::LiveShell(std::shared_ptr<KeeperClient> client, uint64_t id)
    : client_(std::move(client)), id_(id) {}

absl::StatusOr<CommandResult> LiveShell::Run(const ShellCommand& command) const {
  ABX_LET(const LiveProcess given, Start(command, /*in_foreground=*/true));
  return given.Wait();
}

absl::StatusOr<LiveProcess> LiveShell::Start(const ShellCommand& command,
                                             bool in_foreground) const {
  ABX_LET(const uint64_t id,
          client_->Call<&LiveProcesses::StartInShell>(id_, command, in_foreground));
  return LiveProcess(client_, id);
}

absl::Status LiveShell::Close() const {
  const LiveProcess shell(client_, id_);
  ABX_TRY(shell.Terminate());
  return shell.Wait().status();
}

LiveSession::LiveSession(std::shared_ptr<KeeperClient> client) : client_(std::move(client)) {}

LiveSession& LiveSession::operator=(LiveSession&& other) noexcept {
  const LiveSession old(std::exchange(client_, std::move(other.client_)));
  return *this;
}

LiveSession::~LiveSession() {
  if (client_) client_->Leave();
}

const std::string& LiveSession::id() const { return client_->facts().id; }
const fs::path& LiveSession::workspace() const { return client_->facts().workspace; }
const Actor& LiveSession::agent() const { return client_->agent(); }
Toolbox LiveSession::tools() const {
  return Toolbox::Impl::Handle(std::make_shared<KeptToolbox>(client_));
}
LiveFiles LiveSession::files() const { return LiveFiles(client_); }
LiveProcess LiveSession::ProcessWith(uint64_t id) const { return {client_, id}; }
LiveShell LiveSession::ShellWith(uint64_t id) const { return {client_, id}; }

absl::Status LiveSession::Record(std::string_view kind, std::string_view json,
                                 Source source) const {
  return client_->Call<&KeptSession::Record>(Cat(kind), Cat(json), source);
}
absl::Status LiveSession::AddUsage(const Usage& usage) const {
  return client_->Call<&KeptSession::AddUsage>(usage);
}
void LiveSession::Cancel() const { client_->Call<&KeptSession::Cancel>().IgnoreError(); }

absl::StatusOr<CommandResult> LiveSession::Run(const Command& command) const {
  ABX_LET(const LiveProcess process, Start(command, /*in_foreground=*/true));
  return process.Wait();
}

absl::StatusOr<LiveProcess> LiveSession::Start(const Command& command, bool in_foreground) const {
  Command rest = command;
  UniqueFd input;
  if (command.input_fd >= 0) {
    input = Duplicate(command.input_fd);
    if (!input) return Errno("use descriptor ", command.input_fd, " as input");
  } else if (!command.input.empty()) {
    ABX_LET(input, MemoryFile(command.input));
  }
  rest.input.clear();
  ABX_LET(const uint64_t id, client_->Call<&LiveProcesses::Start>(rest, input, in_foreground));
  return LiveProcess(client_, id);
}

absl::StatusOr<LiveShell> LiveSession::OpenShell(const Command& command) const {
  ABX_LET(const uint64_t id, client_->Call<&LiveProcesses::OpenShell>(command));
  return LiveShell(client_, id);
}

absl::StatusOr<std::vector<ProcessInfo>> LiveSession::Processes() const {
  return client_->Call<&LiveProcesses::List>();
}
absl::StatusOr<std::string> LiveSession::WaitForPort(uint16_t port, absl::Duration patience) const {
  return client_->Call<&LiveSandbox::WaitForPort>(port, patience, StopToken());
}

absl::Status LiveSession::MarkStep(const std::string& text) const {
  return client_->Call<&LiveRun::MarkStep>(text);
}

absl::StatusOr<Savepoint> LiveSession::Save() const {
  return client_->Call<&SessionSavepoints::Save>();
}
absl::StatusOr<Savepoint> LiveSession::Restore(const std::string& savepoint) const {
  return client_->Call<&SessionSavepoints::Restore>(savepoint);
}
absl::StatusOr<std::string> LiveSession::Diff(const std::string& from,
                                              const std::string& to) const {
  return client_->Call<&SessionSavepoints::Diff>(from, to);
}
absl::StatusOr<LiveSession> LiveSession::Fork(const std::string& savepoint,
                                              RunObserver observer) const {
  ABX_LET(auto client, client_->Fork(savepoint, std::move(observer)));
  return LiveSession(std::move(client));
}

absl::Status LiveSession::Grant(const Grants& grants) const {
  Grants whole = grants;
  whole.read_only = FromHere(grants.read_only);
  return client_->Call<&LiveSandbox::Grant>(whole);
}
absl::Status LiveSession::Revoke(const Revocation& revocation) const {
  Revocation whole = revocation;
  whole.read_only = FromHere(revocation.read_only);
  return client_->Call<&LiveSandbox::Revoke>(whole);
}

absl::Status LiveSession::Detach(absl::Duration idle) const { return client_->Detach(idle); }
absl::StatusOr<RunResult> LiveSession::Finish() const { return client_->Finish(); }

}  // namespace agentbox
