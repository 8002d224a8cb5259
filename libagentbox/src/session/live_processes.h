#pragma once

#include <list>

#include "session/live_sandbox.h"

namespace agentbox {

// The commands of a live session, by their numbers. Safe on any thread. Close the sandbox before
// destroying it.
class LiveProcesses {
 public:
  LiveProcesses(RecordedSession& session, LiveSandbox& sandbox)
      : session_(session), sandbox_(sandbox) {}

  // As in LiveSession, LiveShell and LiveProcess. `input` takes the place of the command's own.
  absl::StatusOr<uint64_t> Start(const Command& command, UniqueFd input, bool in_foreground);
  absl::StatusOr<uint64_t> OpenShell(const Command& command);
  absl::StatusOr<uint64_t> StartInShell(uint64_t shell, const ShellCommand& command,
                                        bool in_foreground);
  absl::StatusOr<std::vector<ProcessInfo>> List();
  absl::StatusOr<CommandResult> Wait(uint64_t id, absl::Duration patience, const StopToken& stop);
  absl::StatusOr<OutputPiece> Read(uint64_t id, absl::Duration patience, const StopToken& stop);
  absl::Status Write(uint64_t id, const std::string& bytes);
  absl::Status CloseInput(uint64_t id);
  absl::Status Signal(uint64_t id, int signal);
  absl::Status Resize(uint64_t id, TerminalSize size);
  absl::Status End(uint64_t id, bool at_once);

  // Asks every process to end, and refuses new ones. Returns when they have, or should have.
  void EndAll();
  // After the sandbox is closed. Returns once every end is on the record.
  void Join();

 private:
  struct Entry {
    std::shared_ptr<LiveCommand> command;
    std::weak_ptr<ProcessCarrier> carrier;
  };

  absl::StatusOr<uint64_t> Launch(const BoxSpec& spec, UniqueFd input,
                                  LiveCommand::Options options);
  absl::StatusOr<std::shared_ptr<LiveCommand>> Enrol(const Strings& argv,
                                                     LiveCommand::Options options);
  absl::Status RecordStart(const LiveCommand& command, const BoxSpec& spec, const BoxSetup& setup);
  void Remember(const Entry& entry);
  absl::StatusOr<Entry> Find(uint64_t id);
  // Of a process that is running, and is no shell.
  absl::StatusOr<std::shared_ptr<ProcessCarrier>> Running(uint64_t id);

  RecordedSession& session_;
  LiveSandbox& sandbox_;
  std::shared_mutex starting_;
  bool ending_ = false;
  std::mutex mutex_;
  std::map<uint64_t, Entry> entries_;
  std::list<std::shared_ptr<ProcessCarrier>> carriers_;
};

}  // namespace agentbox
