#pragma once

#include "box/lasting_sandbox.h"
#include "session/live_command.h"

namespace agentbox {

// A live session's sandbox, with what explains the failures in it.
struct RunningSandbox {
  RunningSandbox(BoxSpec built_from, BoxPrivileges given)
      : spec(std::move(built_from)), privileges(std::move(given)) {}

  BoxSpec spec;
  BoxPrivileges privileges;
  BoxSetup setup;
  Refusals refusals{spec, privileges, /*is_setup=*/false};
  std::unique_ptr<LastingSandbox> box;
};

// The library's end of one process in a sandbox that lasts. Its thread carries the streams and
// hears the shepherd, until nothing that the process started is left. Safe on any thread.
class ProcessCarrier {
 public:
  // Puts the start on disk. It is called while the process is being made ready.
  using RecordStart = std::function<absl::Status()>;

  ProcessCarrier(std::shared_ptr<RunningSandbox> sandbox, Executor& executor, Recorder& recorder,
                 std::shared_ptr<LiveCommand> command)
      : sandbox_(std::move(sandbox)),
        executor_(executor),
        recorder_(recorder),
        main_(std::move(command)) {}

  // `input` is what the spec's descriptor names, if it has one.
  absl::Status Start(const BoxSpec& spec, UniqueFd input, const RecordStart& record);
  // Only for a shell.
  absl::Status Give(const std::shared_ptr<LiveCommand>& command, std::string_view script,
                    const RecordStart& record);

  const LiveCommand& main() const { return *main_; }
  const BoxSetup& setup() const { return sandbox_->setup; }
  Streams& streams() { return *streams_; }
  void Signal(int signal) const { Send(protocol::Kind::kSignal, signal); }
  // Ends `command`, which is the process or what its shell was given, and all that it started.
  void End(LiveCommand& command, bool at_once);
  void End() { End(*main_, /*at_once=*/false); }

  // These stop once its shepherd has gone, and once its thread has ended.
  const StopToken& gone() const { return gone_.token(); }
  const StopToken& done() const { return done_.token(); }

 private:
  void Send(protocol::Kind kind, int value = 0) const;
  absl::StatusOr<UniqueFd> AwaitReady();
  void Carry();
  absl::Status TakeOutput(Channel channel, std::string_view bytes);
  void TakeMessage();
  void TakeReport();
  void Conclude(LiveCommand& command, Outcome outcome);
  void Fail(const absl::Status& status);
  std::shared_ptr<LiveCommand> Given();

  std::shared_ptr<RunningSandbox> sandbox_;
  Executor& executor_;
  Recorder& recorder_;
  std::shared_ptr<LiveCommand> main_;
  std::unique_ptr<Streams> streams_;
  UniqueFd input_;
  UniqueFd shepherd_;
  UniqueFd reports_;
  bool is_bash_ = false;

  // These three are its thread's.
  OutputLog* log_ = nullptr;            // That which was last fed.
  std::optional<OutputLog> aftermath_;  // For what it left running.
  bool failed_ = false;

  std::mutex giving_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<LiveCommand> given_;
  bool marked_ = false;
  bool ended_ = false;
  StopSource gone_;
  StopSource done_;
  std::jthread thread_;
};

}  // namespace agentbox
